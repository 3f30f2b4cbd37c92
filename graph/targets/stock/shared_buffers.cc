#include "graph/targets/stock/shared_buffers.h"

#include <algorithm>
#include <map>
#include <utility>

#include "runtime/ops/traits.h"

namespace pare {
namespace {

// How many of its first operands a node may overwrite.
size_t overwritable_operands(Op op) {
  if (op == Op::ADD || op == Op::SUB || op == Op::MUL || op == Op::DIV) return 2;
  return op == Op::SOFTMAX || op == Op::DYNAMIC_UPDATE_SLICE ? 1 : 0;
}

// A slice of everything, in the op that every target has for the type.
TensorId add_copy(Subgraph& graph, TensorId id) {
  constexpr int kHighestStridedRank = 4;
  Tensor copy = graph.tensors[id];
  copy.name += "/copy";
  const int rank = rank_of(copy.shape);
  const auto list = [&](Shape values) {
    return graph.add_tensor(Tensor::constant(Array::vector(std::move(values))));
  };
  Node node{Op::SLICE, {id, list(Shape(rank, 0)), list(copy.signature())}};  // -1 is all
  if (rank <= kHighestStridedRank && !is_index(copy.type) && copy.dynamic_axes == 0) {
    node.op = Op::STRIDED_SLICE;
    node.inputs.push_back(list(Shape(rank, 1)));
    node.options = Options::make(fb::CreateStridedSliceOptions, 0, 0, 0, 0, 0, false);
  }
  node.outputs = {graph.add_tensor(std::move(copy))};
  return graph.nodes.emplace_back(std::move(node)).outputs[0];
}

// Follows stock's plan, node by node.
class Sharing {
 public:
  explicit Sharing(const Subgraph& graph) : graph_(graph), readers_(graph.consumers()) {
    for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
      owners_.push_back(id);
      needed_until_.push_back(last_reader(id));
    }
    for (const TensorId id : graph.outputs) readers_[id].push_back(kAbsent);
  }

  // The operand that the node would overwrite too early, if any. It is then taken to get a copy.
  std::optional<size_t> visit(NodeId id) {
    const Node& node = graph_.nodes[id];
    if (node.outputs.empty() || std::ranges::count(graph_.outputs, node.outputs[0]) > 0)
      return std::nullopt;
    const TensorId output = node.outputs[0];
    if (is_reshape(node.op) && is_planned(node.input(0))) share(output, node.inputs[0]);
    for (size_t i = 0; i < overwritable_operands(node.op); ++i) {
      const TensorId input = node.input(i);
      const int64_t count = element_count(graph_.tensors[output].shape);
      const bool is_scalar = count == 1 && graph_.tensors[output].dynamic_axes == 0;
      if (!is_planned(input) || readers_[input].size() > 1 || is_scalar ||
          element_count(graph_.tensors[input].shape) != count)
        continue;
      if (readers_[owners_[input]].size() > 1) break;
      if (needed_until_[owners_[input]] > id) return i;
      share(output, input);
      break;
    }
    return std::nullopt;
  }

 private:
  bool is_planned(TensorId id) const {
    return id != kAbsent && !graph_.tensors[id].is_constant() &&
           std::ranges::count(graph_.inputs, id) == 0;
  }
  NodeId last_reader(TensorId id) const {
    return readers_[id].empty() ? kAbsent : readers_[id].back();
  }
  void share(TensorId output, TensorId input) {
    const TensorId owner = owners_[output] = owners_[input];
    needed_until_[owner] = std::max(needed_until_[owner], needed_until_[output]);
  }

  const Subgraph& graph_;
  std::vector<std::vector<NodeId>> readers_;
  // For each tensor, the first that had its memory.
  std::vector<TensorId> owners_;
  // For an owner: the last node that reads any tensor that has shared its memory so far.
  std::vector<NodeId> needed_until_;
};

}  // namespace

void protect_shared_buffers(Subgraph& graph) {
  Sharing sharing(graph);
  std::map<NodeId, size_t> endangered;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (const std::optional<size_t> operand = sharing.visit(id)) endangered[id] = *operand;
  }
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    if (endangered.contains(id)) {
      TensorId& input = nodes[id].inputs[endangered[id]];
      input = add_copy(graph, input);
    }
    graph.nodes.push_back(std::move(nodes[id]));
  }
}

void protect_shared_buffers(Model& model) {
  for (Subgraph& graph : model.subgraphs) protect_shared_buffers(graph);
}

}  // namespace pare
