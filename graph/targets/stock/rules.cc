#include "graph/targets/stock/rules.h"

#include <algorithm>
#include <bit>

#include "runtime/ops/op.h"

namespace pare {
namespace {

using enum DataType;
using enum GridRule;
using enum ScaleRule;

// Each set has float32. Some kernels have a few more types, for which int32 does as well.
constexpr TypeSet kFloat = set_of(kFloat32);
constexpr TypeSet kInt = kFloat | set_of(kInt32);
constexpr TypeSet kIntOrBool = kInt | set_of(kBool);
constexpr TypeSet kIndices = kInt | set_of(kInt64);
constexpr TypeSet kFlags = kIndices | set_of(kBool);
constexpr TypeSet kPixels = kFlags | set_of(kUInt8);
constexpr TypeSet kIntegers = kPixels | set_of(kInt8) | set_of(kInt16);
constexpr TypeSet kText = set_of(kString);

constexpr uint32_t kFirst = operands(0);
constexpr uint32_t kAll = ~0U;

// Op, newest version, types, data operands, highest rank, highest broadcast, delegated blindly;
// then the 8-bit form. Elementwise ops stop at rank 6 if the delegate has them, which some releases
// fail beyond, or if their 8-bit form needs an op that stops there.
constexpr OpRule kRules[] = {
    // Arithmetic and comparisons
    {Op::ADD, 5, kIndices, kAll, 6, 6, false, kFree, kAdds},
    {Op::SUB, 5, kIndices, kAll, 6, 6, false, kFree, kAdds},
    {Op::MUL, 7, kIndices, kAll, 6, 6, false, kFree, kMultiplies},
    {Op::DIV, 2, kInt, kAll, 6, 5, false},
    {Op::FLOOR_DIV, 3, kInt, kAll, 8, 4, false},
    {Op::FLOOR_MOD, 2, kIndices, kAll, 8, 4, false},
    {Op::POW, 1, kInt, kAll, 8, 4, false},
    {Op::MAXIMUM, 4, kIndices, kAll, 5, 5, false, kPicks},
    {Op::MINIMUM, 4, kIndices, kAll, 5, 5, false, kPicks},
    {Op::SQUARED_DIFFERENCE, 2, kInt, kAll, 6, 4, false, kFree, kSquaresDifference, kInt8},
    {Op::PRELU, 1, kFloat, kAll, 4, 4, false, kFree, kRescales},
    {Op::ATAN2, 1, kFloat, kAll, 8, -1, false},
    {Op::ADD_N, 1, kInt, kAll, 8, 8, false},
    {Op::BITWISE_XOR, 1, kInt, kAll, 8, 4, false},
    {Op::RIGHT_SHIFT, 1, kInt, kAll, 8, 4, false},
    {Op::LOGICAL_AND, 1, kFlags, kAll, 8, 4, false},
    {Op::LOGICAL_OR, 1, kFlags, kAll, 8, 4, false},
    {Op::EQUAL, 4, kFlags | kText, kAll, 6, 4, false, kFree, kCompares},
    {Op::NOT_EQUAL, 3, kFlags | kText, kAll, 6, 4, false, kFree, kCompares},
    {Op::LESS, 3, kIndices, kAll, 6, 4, false, kFree, kCompares},
    {Op::LESS_EQUAL, 2, kIndices, kAll, 6, 4, false, kFree, kCompares},
    {Op::GREATER, 2, kIndices, kAll, 6, 4, false, kFree, kCompares},
    {Op::GREATER_EQUAL, 3, kIndices, kAll, 6, 4, false, kFree, kCompares},
    {Op::SELECT, 4, kIntegers, operands(1, 2), 8, 8, false, kPicks},
    {Op::SELECT_V2, 2, kIntegers, operands(1, 2), 5, 5, false, kPicks},
    // Functions of one value
    {Op::ABS, 5, kInt, kFirst, 6, 8, false, kFree, kRescales, kInt8},
    {Op::NEG, 1, kIndices, kFirst, 6, 8, false},
    {Op::SIGN, 2, kInt, kFirst, 8, 8, false},
    {Op::CEIL, 1, kFloat, kFirst, 6, 8, false},
    {Op::FLOOR, 1, kFloat, kFirst, 6, 8, false},
    {Op::ROUND, 1, kFloat, kFirst, 6, 8, false},
    {Op::SIN, 1, kFloat, kFirst, 8, 8, false},
    {Op::COS, 1, kFloat, kFirst, 8, 8, false},
    {Op::SQUARE, 1, kFloat, kFirst, 6, 8, false},
    {Op::SQRT, 1, kFloat, kFirst, 6, 8, false, kLookedUp},
    {Op::RSQRT, 3, kFloat, kFirst, 6, 8, false, kFree, kTakesRoot, kInt8},
    {Op::EXP, 2, kFloat, kFirst, 8, 8, false, kFree, kAnyScales, kInt8},
    {Op::LOG, 2, kFloat, kFirst, 8, 8, false, kFree, kAnyScales, kInt8},
    {Op::ELU, 1, kFloat, kFirst, 6, 8, false, kFree, kAnyScales, kInt8},
    {Op::GELU, 2, kFloat, kFirst, 6, 8, false, kFree},
    {Op::HARD_SWISH, 1, kFloat, kFirst, 6, 8, false, kFree, kHardSwish},
    {Op::LEAKY_RELU, 2, kFloat, kFirst, 6, 8, false, kFree, kRescales},
    {Op::RELU, 3, kFloat, kFirst, 6, 8, false, kNarrows, kRescales},
    {Op::RELU6, 3, kFloat, kFirst, 6, 8, false, kNarrows, kRescales},
    {Op::RELU_N1_TO_1, 1, kFloat, kFirst, 6, 8, false, kNarrows, kRescales},
    {Op::RELU_0_TO_1, 1, kFloat, kFirst, 6, 8, false, kNarrows, kRescales},
    {Op::LOGISTIC, 3, kFloat, kFirst, 6, 8, false, kFixed, kAnyScales, {}, 1.0F / 256, 0},
    {Op::TANH, 3, kFloat, kFirst, 6, 8, false, kFixed, kAnyScales, {}, 1.0F / 128, 128},
    // Changes of type
    {Op::CAST, 7, kAnyType, kFirst, 8, 8, false},
    {Op::QUANTIZE, 3, kAnyType, kFirst, 8, 8, false},
    {Op::DEQUANTIZE, 6, kAnyType, kFirst, 8, 8, false},
    {Op::FAKE_QUANT, 2, kFloat, kFirst, 8, 8, false, kTrained},
    // Layers
    {Op::CONV_2D, 8, kFloat, kFirst, 4, 8, false, kLayer, kAccumulates},
    {Op::DEPTHWISE_CONV_2D, 7, kFloat, kFirst, 4, 8, false, kLayer, kAccumulates},
    {Op::TRANSPOSE_CONV, 5, kFloat, operands(2), 4, 8, false, kLayer, kAccumulates},
    {Op::FULLY_CONNECTED, 13, kFloat, kFirst, 8, 8, true, kLayer, kAccumulates},
    {Op::BATCH_MATMUL, 4, kFloat, kFirst, 5, 8, false, kFree, kAccumulates, kInt8},
    {Op::EMBEDDING_LOOKUP, 4, kAnyType, operands(1), 8, 8, false},
    {Op::AVERAGE_POOL_2D, 3, kFloat, kFirst, 4, 8, false, kMoves},
    {Op::MAX_POOL_2D, 3, kFloat, kFirst, 4, 8, false, kMoves},
    {Op::RESIZE_BILINEAR, 4, kAnyType, kFirst, 4, 8, false, kMoves},
    {Op::RESIZE_NEAREST_NEIGHBOR, 4, kAnyType, kFirst, 4, 8, false, kMoves},
    // Along axes
    {Op::SOFTMAX, 3, kFloat, kFirst, 8, 8, true, kFixed, kAnyScales, {}, 1.0F / 256, 0},
    {Op::LOG_SOFTMAX, 2, kFloat, kFirst, 8, 8, false, kFixed, kAnyScales, {}, 1.0F / 16, 255},
    {Op::L2_NORMALIZATION, 2, kFloat, kFirst, 4, 8, false, kFixed, kAnyScales, {}, 1.0F / 128, 128},
    {Op::LOCAL_RESPONSE_NORMALIZATION, 1, kFloat, kFirst, 4, 8, false},
    {Op::SUM, 2, kIndices, kFirst, 8, 8, true, kFree, kRescales},
    {Op::MEAN, 3, kIndices, kFirst, 8, 8, true, kNarrows, kRescales},
    {Op::REDUCE_MAX, 3, kIndices, kFirst, 8, 8, true, kMoves},
    {Op::REDUCE_MIN, 3, kIndices, kFirst, 8, 8, true, kMoves},
    {Op::REDUCE_PROD, 2, kIndices, kFirst, 8, 8, false},
    {Op::CUMSUM, 1, kIndices, kFirst, 8, 8, false},
    {Op::ARG_MAX, 3, kInt, kFirst, 8, 8, false, kFree},
    {Op::ARG_MIN, 3, kInt, kFirst, 8, 8, false, kFree},
    {Op::TOPK_V2, 3, kIndices, kFirst, 8, 8, false, kMoves},
    {Op::UNIQUE, 1, kIndices, kFirst, 8, 8, false},
    {Op::WHERE, 2, kAnyType, kFirst, 8, 8, false},
    {Op::UNSORTED_SEGMENT_SUM, 1, kInt, kFirst, 8, 8, false},
    {Op::UNSORTED_SEGMENT_PROD, 1, kInt, kFirst, 8, 8, false},
    {Op::UNSORTED_SEGMENT_MAX, 1, kInt, kFirst, 8, 8, false},
    {Op::UNSORTED_SEGMENT_MIN, 1, kInt, kFirst, 8, 8, false},
    // Shapes and moves
    {Op::SHAPE, 1, kAnyType, kFirst, 8, 8, false, kFree},
    {Op::RANK, 1, kAnyType, kFirst, 8, 8, false, kFree},
    {Op::RESHAPE, 1, kAnyType, kFirst, 8, 8, false, kMoves},
    {Op::SQUEEZE, 2, kAnyType, kFirst, 8, 8, false, kMoves},
    {Op::EXPAND_DIMS, 1, kAnyType, kFirst, 8, 8, true, kMoves},
    {Op::TRANSPOSE, 6, kPixels, kFirst, 6, 8, false, kMoves},
    {Op::REVERSE_V2, 3, kPixels, kFirst, 8, 8, false, kMoves},
    {Op::REVERSE_SEQUENCE, 1, kIndices, kFirst, 8, 8, false, kMoves, kAnyScales, kUInt8},
    {Op::CONCATENATION, 4, kFlags, kAll, 8, 8, true, kMoves},
    {Op::PACK, 4, kIndices, kAll, 8, 8, false, kMoves},
    {Op::UNPACK, 4, kIntOrBool, kFirst, 8, 8, false, kMoves},
    {Op::SPLIT, 4, kIndices, operands(1), 8, 8, true, kMoves},
    {Op::SPLIT_V, 2, kIndices, kFirst, 8, 8, false, kMoves},
    {Op::SLICE, 6, kPixels, kFirst, 5, 8, false, kMoves},
    {Op::STRIDED_SLICE, 8, kPixels, kFirst, 5, 8, false, kMoves},
    {Op::GATHER, 7, kPixels | kText, kFirst, 8, 8, false, kMoves},
    {Op::GATHER_ND, 5, kPixels | kText, kFirst, 8, 8, false, kMoves},
    {Op::TILE, 3, kPixels | kText, kFirst, 8, 8, false, kMoves},
    {Op::BROADCAST_TO, 3, kPixels, kFirst, 8, 8, false, kMoves},
    {Op::PAD, 4, kIndices, operands(0, 2), 5, 8, false, kMoves},
    {Op::PADV2, 4, kIndices, operands(0, 2), 5, 8, false, kPicks},
    {Op::MIRROR_PAD, 3, kIndices, kFirst, 8, 8, false, kMoves},
    {Op::SPACE_TO_BATCH_ND, 4, kIndices, kFirst, 4, 8, false, kMoves},
    {Op::BATCH_TO_SPACE_ND, 4, kIndices, kFirst, 4, 8, false, kMoves},
    {Op::SPACE_TO_DEPTH, 2, kIndices, kFirst, 4, 8, false, kMoves},
    {Op::DEPTH_TO_SPACE, 2, kIndices, kFirst, 4, 8, false, kMoves},
    {Op::DYNAMIC_UPDATE_SLICE, 3, kFlags, operands(0, 1), 8, 8, false, kMoves, kAnyScales, kInt8},
    {Op::FILL, 4, kFlags | kText, operands(1), 8, 8, false, kMoves, kAnyScales, kInt8},
    {Op::RANGE, 2, kIndices, kAll, 8, 8, false},
    {Op::ONE_HOT, 1, kIndices, operands(2, 3), 8, 8, false},
    {Op::SCATTER_ND, 1, kIndices, operands(1), 8, 8, false},
    {Op::SPARSE_TO_DENSE, 3, kIndices, operands(2, 3), 4, 8, false},
    {Op::MATRIX_DIAG, 1, kIndices, kFirst, 8, 8, false},
    {Op::MATRIX_SET_DIAG, 1, kIndices, kAll, 8, 8, false},
};

// SUM runs too, but TensorFlow 2.19 gets it wrong.
constexpr Op kInt16Ops[] = {
    // clang-format off
    Op::ADD, Op::SUB, Op::MUL, Op::MAXIMUM, Op::MINIMUM, Op::SELECT, Op::SELECT_V2,
    Op::ABS, Op::RSQRT, Op::EXP, Op::LOG, Op::LEAKY_RELU, Op::RELU, Op::RELU6, Op::LOGISTIC, Op::TANH,
    Op::CONV_2D, Op::DEPTHWISE_CONV_2D, Op::TRANSPOSE_CONV, Op::FULLY_CONNECTED, Op::BATCH_MATMUL,
    Op::AVERAGE_POOL_2D, Op::MAX_POOL_2D, Op::RESIZE_BILINEAR, Op::RESIZE_NEAREST_NEIGHBOR,
    Op::SOFTMAX, Op::MEAN, Op::REDUCE_MAX, Op::REDUCE_MIN, Op::TOPK_V2,
    Op::SHAPE, Op::RANK, Op::RESHAPE, Op::SQUEEZE, Op::EXPAND_DIMS, Op::TRANSPOSE, Op::REVERSE_V2,
    Op::CONCATENATION, Op::PACK, Op::UNPACK, Op::SPLIT, Op::SPLIT_V, Op::SLICE, Op::STRIDED_SLICE,
    Op::GATHER, Op::GATHER_ND, Op::BROADCAST_TO, Op::PAD, Op::PADV2, Op::MIRROR_PAD, Op::FILL,
    Op::SPACE_TO_BATCH_ND, Op::BATCH_TO_SPACE_ND,
    // clang-format on
};

const Tensor* first_data(const OpRule& rule, const NodeTensors& tensors) {
  const size_t operand = std::countr_zero(rule.data);
  return operand < tensors.inputs.size() ? tensors.inputs[operand] : nullptr;
}

}  // namespace

bool OpRule::takes(DataType type) const { return types == kAnyType || is_among(type, types); }

bool OpRule::has_int16_form() const { return std::ranges::count(kInt16Ops, op) > 0; }

bool OpRule::holds_data(size_t operand) const {
  return data == kAll || (operand < 32 && ((data >> operand) & 1U) != 0);
}

const OpRule* stock_rule(Op op) {
  const OpRule* rule = std::ranges::find(kRules, op, &OpRule::op);
  return rule == std::end(kRules) ? nullptr : rule;
}

NodeTensors NodeTensors::of(const Subgraph& graph, const Node& node) {
  NodeTensors tensors;
  for (const TensorId id : node.inputs)
    tensors.inputs.push_back(id == kAbsent ? nullptr : &graph.tensors[id]);
  for (const TensorId id : node.outputs) tensors.outputs.push_back(&graph.tensors[id]);
  return tensors;
}

int working_rank(const OpRule& rule, const Node& node, const NodeTensors& tensors) {
  const Tensor* data = first_data(rule, tensors);
  int rank = data ? rank_of(data->shape) : 0;
  // New axes count even if as many others are taken away.
  if (node.op == Op::STRIDED_SLICE) {
    const int32_t new_axes = node.options.as<fb::StridedSliceOptions>().new_axis_mask();
    rank += std::popcount(static_cast<uint32_t>(new_axes));
  }
  for (const Tensor* output : tensors.outputs) rank = std::max(rank, rank_of(output->shape));
  return rank;
}

bool breaks_delegate(const OpRule& rule, const Node& node, const NodeTensors& tensors) {
  const Tensor* data = first_data(rule, tensors);
  if (!rule.is_delegated_blindly || !data) return false;
  const bool has_kernel = data->type == kFloat32 ||
                          (is_8bit(data->type) && data->is_quantized() && node.op != Op::SOFTMAX);
  return has_kernel && working_rank(rule, node, tensors) > kHighestDelegateRank;
}

}  // namespace pare
