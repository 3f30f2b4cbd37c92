#include "runtime/ops/constant_value.h"

#include <array>

#include "runtime/ops/block_weights.h"
#include "runtime/ops/registry.h"

namespace pare {
namespace {

Tensor widened_to_int8(Tensor tensor) {
  if (tensor.type != DataType::kInt4) return tensor;
  const std::span<const uint8_t> pairs = tensor.data.as<uint8_t>();
  std::vector<int8_t> values(element_count(tensor.shape));
  for (size_t i = 0; i < values.size(); ++i) {
    const int half = (pairs[i / 2] >> (4 * (i % 2))) & 0xF;
    values[i] = static_cast<int8_t>(half < 8 ? half : half - 16);
  }
  tensor.type = DataType::kInt8;
  tensor.data = Buffer::adopt(std::move(values));
  return tensor;
}

}  // namespace

bool is_storage_op(Op op) {
  return op == Op::DENSIFY || op == Op::DEQUANTIZE || op == Op::QUANTIZE;
}

Constants::Constants(const Subgraph& graph)
    : graph_(graph), stored_(graph.tensors.size(), kAbsent), producers_(graph.producers()) {
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (graph.tensors[id].is_constant() && !graph.tensors[id].is_variable) stored_[id] = id;
  }
  for (const Node& node : graph.nodes) {
    if (is_storage_op(node.op) && node.inputs.size() == 1 && node.outputs.size() == 1 &&
        contains(node.inputs[0]) &&
        graph.tensors[node.inputs[0]].shape == graph.tensors[node.outputs[0]].shape) {
      stored_[node.outputs[0]] = stored_[node.inputs[0]];
    }
  }
}

Array Constants::value(TensorId id) const {
  require(contains(id), "a constant is needed here");
  std::vector<const Node*> steps;
  for (; id != stored_[id]; id = steps.back()->inputs[0]) {
    steps.push_back(&graph_.nodes[producers_[id]]);
  }
  Tensor current = widened_to_int8(graph_.tensors[id]);
  for (; !steps.empty(); steps.pop_back()) {
    Tensor next = graph_.tensors[steps.back()->outputs[0]];
    const Array result = evaluate(*steps.back(), std::array<const Tensor*, 1>{&current},
                                  std::array<const Tensor*, 1>{&next})[0];
    require(result.type == next.type, "tensor '{}' is declared with the wrong type", next.name);
    next.data = result.data;
    current = std::move(next);
  }
  return current.values();
}

Array Constants::real_value(TensorId id) const {
  const Array stored = value(id);
  if (const std::optional<BlockWeights> blocks = BlockWeights::of(graph_, id)) {
    std::vector<float> real(stored.size());
    blocks->dequantize(stored.as<int8_t>().data(), 0, stored.size(), real.data());
    return Array::of(stored.shape, std::move(real));
  }
  return dequantize(stored, graph_.tensors[id].quantization);
}

}  // namespace pare
