#include "quantizer/rules.h"

#include <vector>

namespace pare {
namespace {

using enum GridRule;

std::vector<OpRule> make_rules() {
  constexpr Grid kProbabilities{1.0F / 256, 0};
  constexpr Grid kSignedUnit{1.0F / 128, Grid::kMiddle};
  std::vector<OpRule> rules = {
      {Op::FAKE_QUANT, kTrained},
      {Op::SOFTMAX, kFixed, {}, kProbabilities},
      {Op::LOGISTIC, kFixed, {}, kProbabilities},
      {Op::TANH, kFixed, {}, kSignedUnit},
      {Op::L2_NORMALIZATION, kFixed, {}, kSignedUnit},
      {Op::LOG_SOFTMAX, kFixed, {}, {16.0F / 256, Grid::kSteps}},
      {Op::REVERSE_SEQUENCE, kMoves, DataType::kUInt8},
  };
  const auto add = [&](GridRule grid, std::optional<DataType> only, std::initializer_list<Op> ops) {
    for (const Op op : ops) rules.push_back({op, grid, only});
  };
  add(kLayer, {}, {Op::CONV_2D, Op::DEPTHWISE_CONV_2D, Op::FULLY_CONNECTED, Op::TRANSPOSE_CONV});
  add(kFree, {},
      {Op::ADD, Op::SUB, Op::MUL, Op::PRELU, Op::LEAKY_RELU, Op::HARD_SWISH, Op::GELU, Op::SUM,
       Op::ARG_MAX, Op::ARG_MIN, Op::EQUAL, Op::NOT_EQUAL, Op::LESS, Op::LESS_EQUAL, Op::GREATER,
       Op::GREATER_EQUAL, Op::SHAPE, Op::RANK});
  add(kFree, DataType::kInt8,
      {Op::ABS, Op::BATCH_MATMUL, Op::ELU, Op::EXP, Op::LOG, Op::RSQRT, Op::SQRT,
       Op::SQUARED_DIFFERENCE});
  add(kNarrows, {}, {Op::MEAN, Op::RELU, Op::RELU6, Op::RELU_N1_TO_1, Op::RELU_0_TO_1});
  add(kPicks, {}, {Op::MAXIMUM, Op::MINIMUM, Op::PADV2, Op::SELECT, Op::SELECT_V2});
  add(kMoves, {},
      {Op::AVERAGE_POOL_2D, Op::MAX_POOL_2D, Op::REDUCE_MAX, Op::REDUCE_MIN, Op::TOPK_V2});
  add(kMoves, {}, {Op::RESIZE_BILINEAR, Op::RESIZE_NEAREST_NEIGHBOR, Op::PAD, Op::MIRROR_PAD});
  add(kMoves, {}, {Op::RESHAPE, Op::SQUEEZE, Op::EXPAND_DIMS, Op::TRANSPOSE, Op::REVERSE_V2});
  add(kMoves, {}, {Op::CONCATENATION, Op::PACK, Op::UNPACK, Op::SPLIT, Op::SPLIT_V, Op::TILE});
  add(kMoves, {}, {Op::SLICE, Op::STRIDED_SLICE, Op::GATHER, Op::GATHER_ND, Op::BROADCAST_TO});
  add(kMoves, {},
      {Op::SPACE_TO_BATCH_ND, Op::BATCH_TO_SPACE_ND, Op::SPACE_TO_DEPTH, Op::DEPTH_TO_SPACE});
  add(kMoves, DataType::kInt8, {Op::FILL, Op::DYNAMIC_UPDATE_SLICE});
  return rules;
}

}  // namespace

const OpRule* find_rule(Op op) {
  static const std::vector<OpRule> kRules = make_rules();
  const auto rule = std::ranges::find(kRules, op, &OpRule::op);
  return rule == kRules.end() ? nullptr : &*rule;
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
  if (const auto slots = LayerSlots::of(node)) {
    if (!is_constant(node.input(slots->weights)) || !is_constant(node.input(slots->bias)))
      return "its weights or biases are computed at run time";
  }

  const auto is_state = [&](TensorId id) { return graph.tensors[id].is_variable; };
  if (std::ranges::any_of(float_tensors(graph, node.inputs), is_state))
    return "it reads a variable";
  return std::nullopt;
}

bool is_float_by_design(const Node& node) {
  return node.custom_name == "TFLite_Detection_PostProcess";
}

std::optional<LayerSlots> LayerSlots::of(const Node& node) {
  const OpRule* rule = find_rule(node.op);
  if (rule == nullptr || rule->grid != kLayer) return std::nullopt;
  if (node.op == Op::TRANSPOSE_CONV) return LayerSlots{.input = 2, .bias = 3};
  return LayerSlots{.channel_axis = node.op == Op::DEPTHWISE_CONV_2D ? 3 : 0};
}

std::vector<TensorId> float_tensors(const Subgraph& graph, const std::vector<TensorId>& ids) {
  std::vector<TensorId> found;
  for (const TensorId id : ids) {
    if (id != kAbsent && graph.tensors[id].type == DataType::kFloat32) found.push_back(id);
  }
  return found;
}

}  // namespace pare
