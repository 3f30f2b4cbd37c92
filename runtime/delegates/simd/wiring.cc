#include "runtime/delegates/simd/wiring.h"

#include <algorithm>
#include <map>

namespace pare::simd {

Wiring::Wiring(const GraphView& view)
    : graph(view),
      producers(view.subgraph().producers()),
      consumers(view.subgraph().consumers()),
      is_output_(producers.size()) {
  for (const TensorId output : view.subgraph().outputs) is_output_[output] = true;
  for (TensorId id = 0; id < std::ssize(producers); ++id)
    batches_.push_back(view.value(id).rank() > 1 ? view.value(id).dim(0) : 1);
  for (const Node& node : view.subgraph().nodes) {
    const auto source = std::ranges::find_if(node.inputs, [&](TensorId id) {
      return id != kAbsent && !view.is_constant(id) && view.value(id).rank() > 1;
    });
    if (source == node.inputs.end() || batches_[*source] <= 0) continue;
    for (const TensorId id : node.outputs) {
      if (view.value(id).rank() == 2 && batches_[id] % batches_[*source] == 0)
        batches_[id] = batches_[*source];
    }
  }
}

const Node* Wiring::plain_producer(TensorId tensor) const {
  if (producers[tensor] == kAbsent || graph.is_constant(tensor)) return nullptr;
  const Node& node = graph.subgraph().nodes[producers[tensor]];
  return node.activation() == Activation::NONE ? &node : nullptr;
}

std::optional<float> Wiring::scalar(TensorId tensor) const {
  if (!graph.is_constant(tensor)) return std::nullopt;
  const Value& value = graph.value(tensor);
  if (value.type != DataType::kFloat32 || value.size() != 1) return std::nullopt;
  return graph.constant(tensor).as<float>()[0];
}

std::vector<std::vector<NodeId>> Wiring::regions_of(std::span<const NodeId> nodes) const {
  std::map<NodeId, NodeId> parents;
  const auto root = [&](NodeId id) {
    while (parents[id] != id) id = parents[id] = parents[parents[id]];
    return id;
  };
  for (const NodeId id : nodes) {
    parents[id] = id;
    for (const TensorId input : graph.subgraph().nodes[id].inputs) {
      if (input == kAbsent || !parents.contains(producers[input])) continue;
      const NodeId other = root(producers[input]);
      parents[root(id)] = other;
    }
  }
  std::map<NodeId, std::vector<NodeId>> groups;
  for (const NodeId id : nodes) groups[root(id)].push_back(id);
  std::vector<std::vector<NodeId>> regions;
  for (auto& [first, group] : groups) regions.push_back(std::move(group));
  return regions;
}

}  // namespace pare::simd
