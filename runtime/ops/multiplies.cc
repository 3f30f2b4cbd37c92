#include "runtime/ops/multiplies.h"

#include "runtime/ops/transposed_and_3d.h"

namespace pare {

int64_t multiplies_of(const Subgraph& graph, const Node& node) {
  if (node.input(1) == kAbsent || node.outputs.empty()) return 0;
  const Shape& weights = graph.tensors[node.inputs[1]].shape;
  // Each element of `id` meets the weights of one channel.
  const auto per_channel_of = [&](TensorId id) -> int64_t {
    if (id == kAbsent || graph.tensors[id].shape.empty() || graph.tensors[id].shape.back() == 0)
      return 0;
    const Shape& shape = graph.tensors[id].shape;
    return element_count(shape) / shape.back() * element_count(weights);
  };
  switch (node.op) {
    case Op::CONV_2D:
    case Op::DEPTHWISE_CONV_2D:
    case Op::CONV_3D:
    case Op::FULLY_CONNECTED:
      return per_channel_of(node.outputs[0]);
    case Op::TRANSPOSE_CONV:
    case Op::CONV_3D_TRANSPOSE:
      return per_channel_of(node.input(2));
    case Op::BATCH_MATMUL:
      return weights.size() < 2
                 ? 0
                 : per_channel_of(node.outputs[0]) /
                       std::max<int64_t>(element_count(weights, 0, rank_of(weights) - 2), 1);
    default:
      return node.op == Op::CUSTOM && node.custom_name == kMediaPipeTransposedConvolution
                 ? per_channel_of(node.input(0))
                 : 0;
  }
}

}  // namespace pare
