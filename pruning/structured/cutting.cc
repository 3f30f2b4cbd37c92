#include "pruning/structured/cutting.h"

#include <algorithm>

#include "pruning/structured/reshape_size.h"
#include "runtime/ops/arithmetic.h"

namespace pare {
namespace {

std::vector<int32_t> kept_places(const ChannelAxis& axis, const KeptChannels& kept) {
  std::vector<int32_t> places;
  for (int32_t i = 0; i < std::ssize(axis.channels); ++i) {
    const auto [group, index] = axis.channels[i];
    if (group == Channel::kPinned || kept[group][index]) places.push_back(i);
  }
  return places;
}

void cut_constant(Tensor& tensor, int axis, const std::vector<int32_t>& places) {
  const Shape& shape = tensor.shape;
  const int64_t inner = element_count(shape, axis + 1, rank_of(shape));
  const std::span<const float> values = tensor.data.as<float>();
  std::vector<float> remaining;
  for (int64_t outer = 0; outer < element_count(shape, 0, axis); ++outer) {
    for (const int32_t place : places) {
      const std::span<const float> slice =
          values.subspan((outer * shape[axis] + place) * inner, inner);
      remaining.insert(remaining.end(), slice.begin(), slice.end());
    }
  }
  tensor.shape[axis] = static_cast<int32_t>(places.size());
  tensor.data = Buffer::adopt(std::move(remaining));
  tensor.origin = nullptr;
}

void cut_constants(Subgraph& graph, const ChannelMap& map, const KeptChannels& kept) {
  std::vector<std::vector<NodeId>> users = graph.consumers();
  for (const auto& [node, operand, axis] : map.constants) {
    const std::vector<int32_t> places = kept_places(axis, kept);
    if (places.size() == axis.channels.size()) continue;
    TensorId& id = graph.nodes[node].inputs[operand];
    const bool is_shared =
        id < std::ssize(users) && (users[id].size() > 1 || graph.tensors[id].shared_number != 0 ||
                                   std::ranges::count(graph.outputs, id) > 0);
    if (is_shared) id = graph.add_tensor(graph.tensors[id]);
    graph.tensors[id].shared_number = 0;
    cut_constant(graph.tensors[id], axis.axis, places);
  }
}

// Where the layer's output was added, its bias is added.
void bypass(Subgraph& graph, NodeId id) {
  const Node layer = graph.nodes[id];
  std::vector<float> biases = graph.tensors[layer.inputs[2]].values().to_vector<float>();
  for (float& bias : biases) bias = Clamp::of(layer.activation())(bias);
  const TensorId constant =
      graph.add_tensor(Tensor::constant(Array::vector(biases), graph.name_of(layer) + "/mean"));
  for (Node& node : graph.nodes) std::ranges::replace(node.inputs, layer.outputs[0], constant);
}

void remove_unneeded_nodes(Subgraph& graph) {
  std::vector<bool> is_needed(graph.tensors.size());
  for (const TensorId id : graph.outputs) is_needed[id] = true;
  std::vector<Node> nodes;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!node->has_side_effects() &&
        std::ranges::none_of(node->outputs, [&](TensorId id) { return is_needed[id]; }))
      continue;
    for (const TensorId id : node->inputs) {
      if (id != kAbsent) is_needed[id] = true;
    }
    nodes.push_back(*node);
  }
  graph.nodes.assign(nodes.rbegin(), nodes.rend());
}

}  // namespace

void cut_channels(Model& model, const std::vector<PrunableLayer>& layers, const ChannelMap& map,
                  const KeptChannels& kept) {
  Subgraph& graph = model.main();
  cut_constants(graph, map, kept);
  for (size_t i = 0; i < map.groups.size(); ++i) {
    if (std::ranges::count(kept[i], true) == 0)
      bypass(graph, layers[map.groups[i].readers[0].layer].nodes[0]);
  }
  std::vector<bool> has_shrunk(map.activations.size());
  for (size_t id = 0; id < map.activations.size(); ++id) {
    const std::optional<ChannelAxis>& axis = map.activations[id];
    if (!axis) continue;
    const auto size = static_cast<int32_t>(kept_places(*axis, kept).size());
    has_shrunk[id] = std::exchange(graph.tensors[id].shape[axis->axis], size) != size;
  }
  const std::vector<NodeId> producers = graph.producers();
  std::vector<Node> nodes;
  for (Node node : graph.nodes) {
    if ((node.op == Op::RESHAPE || node.op == Op::SQUEEZE) && has_shrunk[node.outputs[0]]) {
      std::ranges::move(
          set_reshape_size(graph, producers, node, map.activations[node.outputs[0]]->axis),
          std::back_inserter(nodes));
    }
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
  remove_unneeded_nodes(graph);
}

}  // namespace pare
