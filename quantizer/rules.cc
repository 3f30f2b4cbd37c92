#include "quantizer/rules.h"

#include <vector>

#include "runtime/ops/custom_options.h"

namespace pare {

const OpRule* find_rule(Op op) {
  const OpRule* rule = stock_rule(op);
  return rule && rule->grid != GridRule::kNone ? rule : nullptr;
}

std::optional<std::string> obstacle_to_quantizing(const Subgraph& graph, const Node& node) {
  // Stock divides by the stored integer, and stops or traps if that is zero.
  if (node.op == Op::DIV) return "its divisor could round to zero";
  if (find_rule(node.op) == nullptr) return "stock LiteRT has no 8-bit form of it";
  if (node.activation() == Activation::TANH || node.activation() == Activation::SIGN_BIT)
    return "its fused activation has no 8-bit form";
  const auto is_constant = [&](TensorId id) {
    return id != kAbsent && graph.tensors[id].is_constant();
  };
  if (const auto slots = quantized_slots(node)) {
    if (!is_constant(node.input(slots->weights)) || !is_constant(node.input(slots->bias)))
      return "its weights or biases are computed at run time";
  }

  const auto is_state = [&](TensorId id) { return graph.tensors[id].is_variable; };
  if (std::ranges::any_of(float_tensors(graph, node.inputs), is_state))
    return "it reads a variable";
  return std::nullopt;
}

bool is_float_by_design(const Node& node) { return node.custom_name == kDetectionPostProcess; }

std::optional<LayerSlots> quantized_slots(const Node& node) {
  const OpRule* rule = find_rule(node.op);
  if (rule == nullptr || rule->grid != GridRule::kLayer) return std::nullopt;
  return LayerSlots::of(node.op);
}

bool has_hybrid_kernel(const Subgraph& graph, const Node& node) {
  const Shape& input = graph.tensors[node.inputs[0]].shape;
  // The default delegate fails on an input whose rank is known only when the model runs.
  if (input.empty()) return false;
  return node.op == Op::FULLY_CONNECTED ||
         (node.op == Op::CONV_2D && input.back() == graph.tensors[node.inputs[1]].shape.back());
}

bool may_read_weights(Op op) {
  switch (op) {
    case Op::FULLY_CONNECTED:
    case Op::CONV_2D:
    case Op::DEPTHWISE_CONV_2D:
    case Op::TRANSPOSE_CONV:
    case Op::CONV_3D:
    case Op::CONV_3D_TRANSPOSE:
    case Op::BATCH_MATMUL:
    case Op::GATHER:
    case Op::GATHER_ND:
    case Op::EMBEDDING_LOOKUP:
    case Op::TRANSPOSE:
    case Op::RESHAPE:
    case Op::LSTM:
    case Op::UNIDIRECTIONAL_SEQUENCE_LSTM:
    case Op::BIDIRECTIONAL_SEQUENCE_LSTM:
    case Op::RNN:
    case Op::UNIDIRECTIONAL_SEQUENCE_RNN:
    case Op::BIDIRECTIONAL_SEQUENCE_RNN:
    case Op::SVDF:
    case Op::WHILE:
    case Op::IF:
      return true;
    default:
      return false;
  }
}

std::vector<TensorId> float_tensors(const Subgraph& graph, const std::vector<TensorId>& ids) {
  std::vector<TensorId> found;
  for (const TensorId id : ids) {
    if (id != kAbsent && graph.tensors[id].type == DataType::kFloat32) found.push_back(id);
  }
  return found;
}

}  // namespace pare
