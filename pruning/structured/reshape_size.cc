#include "pruning/structured/reshape_size.h"

namespace pare {
namespace {

// Where one of the sizes is among the operands of the node that gathers them.
struct SizePlace {
  size_t operand;
  int64_t index;
};

std::optional<SizePlace> find_size(const Subgraph& graph, const Node& gatherer, int64_t axis) {
  if (gatherer.op != Op::PACK && gatherer.op != Op::CONCATENATION) return std::nullopt;
  for (size_t i = 0; i < gatherer.inputs.size(); ++i) {
    const Tensor& part = graph.tensors[gatherer.inputs[i]];
    if (axis < element_count(part.shape))
      return part.is_constant() ? std::optional(SizePlace{i, axis}) : std::nullopt;
    axis -= element_count(part.shape);
  }
  return std::nullopt;
}

// A size of -1 stays, as it follows from the others.
TensorId with_size(Subgraph& graph, TensorId id, int64_t index, int32_t size) {
  Tensor changed = graph.tensors[id];
  std::vector<int64_t> sizes = changed.values().to_vector<int64_t>();
  if (sizes[index] >= 0) sizes[index] = size;
  changed.data = Array::of(changed.shape, std::move(sizes)).cast(changed.type).data;
  changed.shared_number = 0;
  return graph.add_tensor(std::move(changed));
}

}  // namespace

bool can_set_reshape_size(const Subgraph& graph, const std::vector<NodeId>& producers,
                          const Node& reshape, int axis) {
  if (graph.tensors[reshape.outputs[0]].dynamic_axes == 0) return true;
  const TensorId sizes = reshape.input(1);
  if (sizes == kAbsent) return false;
  if (graph.tensors[sizes].is_constant())
    return graph.tensors[sizes].shape == Shape{rank_of(graph.tensors[reshape.outputs[0]].shape)};
  return producers[sizes] != kAbsent && find_size(graph, graph.nodes[producers[sizes]], axis);
}

std::vector<Node> set_reshape_size(Subgraph& graph, const std::vector<NodeId>& producers,
                                   Node& reshape, int axis) {
  const Shape shape = graph.tensors[reshape.outputs[0]].shape;
  const TensorId sizes = reshape.op == Op::RESHAPE ? reshape.input(1) : kAbsent;
  const auto ask_for = [&](TensorId wanted) {
    reshape = {Op::RESHAPE, {reshape.inputs[0], wanted}, reshape.outputs};
  };
  const bool is_constant = sizes != kAbsent && graph.tensors[sizes].is_constant();
  if (is_constant && graph.tensors[sizes].shape == Shape{rank_of(shape)}) {
    ask_for(with_size(graph, sizes, axis, shape[axis]));
    return {};
  }
  if (graph.tensors[reshape.outputs[0]].dynamic_axes == 0) {
    const std::vector<int32_t> all(shape.begin(), shape.end());
    ask_for(
        graph.add_tensor(Tensor::constant(Array::vector(all), graph.name_of(reshape) + "/shape")));
    return {};
  }
  // Other reshapes may share the node that gathers the sizes.
  Node gatherer = graph.nodes[producers[sizes]];
  const SizePlace place = *find_size(graph, gatherer, axis);
  TensorId& part = gatherer.inputs[place.operand];
  part = with_size(graph, part, place.index, shape[axis]);
  gatherer.outputs = {graph.add_tensor(graph.tensors[sizes])};
  ask_for(gatherer.outputs[0]);
  return {gatherer};
}

}  // namespace pare
