// Stock LiteRT's GPU. The table refuses what the accelerator behind `CompiledModel` refuses. What
// only the older delegate behind `Interpreter` refuses is a warning, read from its source.
#include "graph/targets/forms/forms.h"
#include "graph/targets/gpu/faults.h"
#include "runtime/base/text.h"
#include "runtime/ops/transposed_and_3d.h"

namespace pare {
namespace {

// Quantized values become floats as they enter.
constexpr TypeSet kReals = kFloats | set_of(DataType::kFloat16) | kInt8s | kUInt8s;
constexpr TypeSet kNumbers = kReals | kInt16s | kInt32s;
constexpr TypeSet kValues = kNumbers | kBools;

// In the column of the older delegate's versions.
constexpr int kLacked = 0;

struct Row {
  std::vector<Op> ops;
  TypeSet types;
  int newest_version;
  int newest_in_older_delegate;
  void (*check)(const NodeFacts&) = nullptr;
};

void check_one_input(const NodeFacts& f) {
  require(f.computed_inputs() == 1 && !f.data().is_constant(),
          "its data must be computed, and its other operands constant");
}

void check_binary(const NodeFacts& f) {
  require(f.node.inputs.size() == 2, "it must have two operands");
  require(f.computed_inputs() > 0, "one of its operands must be computed");
  const bool becomes_unary = f.node.op == Op::ADD || f.node.op == Op::MUL;
  require(becomes_unary || !f.reads_a_tensor_twice(), "its operands must be two tensors");
  const bool has_scalar = (f.rank(0) == 0) != (f.rank(1) == 0);
  require(!has_scalar || f.computed_inputs() == 1, "a computed scalar cannot be broadcast");
  for (const size_t side : {0, 1}) {
    require(f.in(side).type != DataType::kBool || !f.in(side).is_constant() ||
                element_count(f.in(side).shape) > 1,
            "it cannot read a single constant bool");
  }
}

void check_with_ints(const NodeFacts& f) {
  check_one_input(f);
  f.constant_ints(1, "second operand");
  require(f.rank() > 0, "its input may not be a scalar");
}

void check_depthwise(const NodeFacts& f) {
  require(f.computed_inputs() <= 2, "its bias must be constant");
  f.require_true_depth_multiplier();
}

void check_layer(const NodeFacts& f) {
  require(!f.data().is_constant(), "its input must be computed");
  require(f.computed_inputs() <= 2, "its bias must be constant");
}

void check_dense(const NodeFacts& f) {
  check_layer(f);
  require(f.in(1).type != DataType::kUInt8, "its weights may not be uint8");
  require(f.options<fb::FullyConnectedOptions>().weights_format() == 0,
          "its weights may not be shuffled");
}

void check_matmul(const NodeFacts& f) {
  require(!f.in(0).is_constant(), "its first operand must be computed");
  if (f.in(1).is_constant() && f.rank(1) == 2) return;
  const auto count = [](const Tensor& x) {
    return element_count(x.shape, 0, rank_of(x.shape) - 2);
  };
  require(count(f.in(0)) == count(f.in(1)) && count(f.in(0)) == count(f.out()),
          "it cannot broadcast one operand's matrices");
}

void check_prelu(const NodeFacts& f) {
  check_one_input(f);
  const Shape& x = f.in(0).shape;
  const Shape& slopes = f.in(1).shape;
  const int32_t channels = x.size() > 1 ? x.back() : 1;
  const bool by_channel =
      !slopes.empty() && slopes.back() == channels && element_count(slopes) == channels;
  const bool by_position = slopes.size() >= 3 && x.size() >= 3 &&
                           element_count(slopes, 0, rank_of(slopes) - 3) == 1 &&
                           element_count(slopes) == element_count(x, 1, rank_of(x));
  require(by_channel || by_position, "it needs a slope for each channel, or for each value");
}

void check_pad(const NodeFacts& f) {
  check_with_ints(f);
  require(f.rank() >= 3, "its input must have three or four axes");
  require(!f.options<fb::MirrorPadOptions>().repeats_edge(), "it has no SYMMETRIC padding");
}

void check_strided_slice(const NodeFacts& f) {
  check_with_ints(f);
  const auto& o = f.options<fb::StridedSliceOptions>();
  require(o.shrink_mask() == 0 && o.new_axis_mask() == 0 && o.ellipsis_mask() == 0,
          "it may not drop or add an axis, or have an ellipsis");
  const std::vector<int32_t> steps = f.constant_ints(3, "strides");
  require(std::ssize(steps) == f.rank(), "it needs bounds for every axis");
  require(std::ranges::min(steps) > 0, "it may not step backwards");
  for (const size_t operand : {1, 2}) {
    const std::vector<int32_t> bounds = f.constant_ints(operand, "bounds");
    const int32_t ignored = operand == 1 ? o.begin_mask() : o.end_mask();
    for (int axis = 0; axis < f.rank(); ++axis) {
      require(
          (ignored >> axis & 1) != 0 || std::abs(int64_t{bounds.at(axis)}) <= f.in(0).shape[axis],
          "its bounds may not lie outside its input");
    }
  }
}

void check_gather(const NodeFacts& f) {
  require(f.computed_inputs() > 0, "one of its operands must be computed");
  require(f.rank(1) == 1 && f.in(1).type == DataType::kInt32,
          "its indices must be an int32 vector");
}

void check_select(const NodeFacts& f) {
  for (const size_t branch : {1, 2}) {
    const Shape& shape = f.in(branch).shape;
    require(shape == f.out().shape || shape.empty() || shape == Shape{1},
            "each branch must be a scalar, or have the result's shape");
  }
}

void check_one_hot(const NodeFacts& f) {
  const int32_t axis = f.options<fb::OneHotOptions>().axis();
  // It compares the axis with the last size.
  require(axis == -1 || (f.rank() > 0 && axis == f.in(0).shape.back()), "its axis must be -1");
}

void check_transpose(const NodeFacts& f) {
  check_with_ints(f);
  require(f.rank() >= 2, "its input must have two axes or more");
}

void check_softmax(const NodeFacts& f) {
  check_one_input(f);
  require(f.options<fb::SoftmaxOptions>().beta() == 1, "its beta must be 1");
}

void check_quantize(const NodeFacts& f) {
  check_one_input(f);
  require(!f.out().quantization.per_channel(), "it needs a single scale");
}

void check_dequantize(const NodeFacts& f) {
  const Tensor& x = f.in(0);
  if (x.type == DataType::kFloat16) return f.require_constant(0, "float16 input");
  if (!x.is_constant()) return require(!x.quantization.per_channel(), "it needs a single scale");
  require(f.rank() >= 2, "a constant must have two axes or more");
}

void check_lookup(const NodeFacts& f) {
  require(f.in(1).type != DataType::kUInt8, "its table may not be uint8");
}

void check_update(const NodeFacts& f) {
  require(!f.in(2).is_constant(), "its start must be computed");
}

void check_blocks(const NodeFacts& f) {
  check_one_input(f);
  require(f.in(0).shape != f.out().shape, "its block size may not be 1");
}

void check_custom(const NodeFacts& f) {
  require(f.node.custom_name == kMediaPipeTransposedConvolution ||
              is_one_of(f.node.custom_name, "MaxPoolingWithArgmax2D MaxUnpooling2D Resampler"),
          "the GPU has no such custom op");
}

const std::vector<Row>& table() {
  using enum Op;
  constexpr int kAny = kAnyVersion;
  constexpr TypeSet kStored = kReals | set_of(DataType::kInt4);
  // Ops, the types of their data, and their newest version in the accelerator and in the delegate.
  static const std::vector<Row> kTable = {
      // Arithmetic and comparisons
      {{ADD}, kNumbers, 6, 2, check_binary},
      {{MUL}, kNumbers, 8, 3, check_binary},
      {{MAXIMUM, MINIMUM}, kNumbers, 4, 2, check_binary},
      {{FLOOR_DIV}, kNumbers, 3, 2, check_binary},
      {{SUB, DIV, FLOOR_MOD}, kNumbers, 2, 2, check_binary},
      {{ADD_N, POW, SQUARED_DIFFERENCE}, kReals, 2, 2, check_binary},
      {{ATAN2, RIGHT_SHIFT}, kNumbers, 2, kLacked, check_binary},
      {{EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER_EQUAL}, kValues, 2, 2, check_binary},
      {{GREATER}, kValues, 3, 2, check_binary},
      {{LOGICAL_AND}, kBools, 2, 2, check_binary},
      {{LOGICAL_OR, BITWISE_XOR}, kBools | kInt32s, 2, kLacked, check_binary},
      {{SELECT, SELECT_V2}, kValues, 1, 1, check_select},
      {{PRELU}, kReals, 1, 1, check_prelu},
      // Functions of one value
      {{ABS}, kNumbers, 5, 2, check_one_input},
      {{NEG, SIGN}, kNumbers, 2, 2, check_one_input},
      {{GELU}, kReals, 3, 2, check_one_input},
      {{COS, SIN, ELU, EXP, LOG, FLOOR, RSQRT, SQRT, SQUARE}, kReals, 2, 2, check_one_input},
      {{LOGISTIC, TANH, RELU, RELU6, RELU_N1_TO_1, LEAKY_RELU}, kReals, 2, 2, check_one_input},
      {{HARD_SWISH}, kReals, kAny, kAny, check_one_input},
      {{CEIL, ROUND}, kReals, 2, kLacked, check_one_input},
      {{LOGICAL_NOT}, kBools, 2, kLacked, check_one_input},
      // Changes of type
      {{CAST}, kValues, kAny, kAny, check_one_input},
      {{QUANTIZE}, kReals, 4, 2, check_quantize},
      {{DEQUANTIZE}, kStored, 6, 3, check_dequantize},
      // Layers
      {{CONV_2D}, kReals, 6, 6, check_layer},
      {{DEPTHWISE_CONV_2D}, kReals, 6, 6, check_depthwise},
      {{TRANSPOSE_CONV}, kReals, 3, 3, check_layer},
      {{FULLY_CONNECTED}, kReals, 14, 9, check_dense},
      {{BATCH_MATMUL}, kReals, kAny, kAny, check_matmul},
      {{EMBEDDING_LOOKUP}, kStored, kAny, kLacked, check_lookup},
      {{AVERAGE_POOL_2D, MAX_POOL_2D}, kReals, 2, 2, check_one_input},
      {{RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR}, kReals, 3, 3, check_one_input},
      {{LSTM}, kReals, 4, 4},
      {{CUSTOM}, kReals, kAny, kAny, check_custom},
      // Along axes
      {{SOFTMAX}, kReals, 4, 2, check_softmax},
      {{MEAN}, kReals, kAny, kAny, check_with_ints},
      {{SUM, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD}, kNumbers, kAny, kAny, check_with_ints},
      {{REDUCE_ALL, REDUCE_ANY}, kBools, kAny, kLacked, check_with_ints},
      {{CUMSUM}, kFloats, 1, 1, check_with_ints},
      {{ARG_MAX}, kValues, kAny, kLacked, check_with_ints},
      {{TOPK_V2}, kReals, 1, kLacked, check_with_ints},
      // Moves
      {{RESHAPE}, kValues, 1, 1, check_one_input},
      {{TRANSPOSE}, kValues, 9, 4, check_transpose},
      {{REVERSE_V2}, kValues, kAny, kLacked, check_with_ints},
      {{CONCATENATION}, kValues, 6, 2},
      {{PACK}, kValues, kAny, kAny},
      {{UNPACK, SPLIT, SPLIT_V}, kReals, kAny, kAny, check_one_input},
      {{SLICE}, kValues, 8, 2, check_with_ints},
      {{STRIDED_SLICE}, kValues, 2, 4, check_strided_slice},
      {{GATHER}, kValues, kAny, 1, check_gather},
      {{TILE}, kNumbers, kAny, kAny, check_one_input},
      {{PAD, PADV2}, kValues, 5, 2, check_pad},
      {{MIRROR_PAD}, kReals, 5, 2, check_pad},
      {{SPACE_TO_DEPTH}, kReals, 2, 2, check_blocks},
      {{DEPTH_TO_SPACE}, kReals, kAny, kAny, check_blocks},
      {{DYNAMIC_UPDATE_SLICE}, kValues, kAny, kLacked, check_update},
      {{ONE_HOT}, kFloats, 1, 1, check_one_hot},
  };
  return kTable;
}

Refusal refusal_for(const JudgedNode& judged) {
  const NodeFacts f{judged.graph, judged.graph.nodes[judged.id]};
  return refusal_by([&] {
    const Row* row = row_for(table(), f.node.op);
    if (!row) fail("the GPU has no {}", op_name(f.node));
    f.require_rank(kImageRank);
    for (const Tensor* tensor : f.tensors()) {
      const bool is_wide = tensor->type == DataType::kInt16 && tensor->is_quantized();
      require(tensor->is_constant() || (is_among(tensor->type, kValues) && !is_wide),
              "the GPU has no {} tensors", name_of(tensor->type));
    }
    f.require_data_among(row->types);
    require(f.node.activation() != Activation::SIGN_BIT, "the GPU lacks its fused activation");
    if (row->check) row->check(f);
    f.require_version(row->newest_version);
  });
}

// Where more axes of size 1, or another op, are all that the older delegate needs.
void check_older_form(const NodeFacts& f) {
  using enum Op;
  const Op op = f.node.op;
  require(op != CEIL && op != REVERSE_V2, "it has no {}", op_name(f.node));
  require((op != SLICE && op != STRIDED_SLICE) || f.rank() >= 3,
          "it slices only three or four axes");
  if (op == SELECT || op == SELECT_V2)
    require(rank_of(f.out().shape) != 2, "it does not select among matrices");
  if ((op == ADD || op == MUL) && f.computed_inputs() == 2) {
    require(f.rank(0) == f.rank(1) || std::min(f.rank(0), f.rank(1)) <= 1,
            "it broadcasts between few ranks");
  }
}

void check_older_op(const NodeFacts& f) {
  const int newest = row_for(table(), f.node.op)->newest_in_older_delegate;
  require(newest != kLacked, "it has no {}", op_name(f.node));
  f.require_version(newest);
  const bool takes_more =
      f.node.op == Op::CAST || f.node.op == Op::GATHER || f.node.op == Op::LOGICAL_AND;
  if (!takes_more && !f.data().is_constant()) f.require_data_among(kReals);
}

std::vector<Caution> cautions_for(const Subgraph& graph, const Node& node) {
  const NodeFacts f{graph, node};
  std::vector<Caution> cautions;
  if (std::optional<Caution> fault = gpu_fault(f)) cautions.push_back(std::move(*fault));
  const Refusal of_form = refusal_by([&] { check_older_form(f); });
  if (const Refusal older = of_form ? of_form : refusal_by([&] { check_older_op(f); })) {
    cautions.push_back({.text = "the older delegate leaves it to the CPU: " + *older,
                        .is_worth_mending = of_form.has_value()});
  }
  return cautions;
}

}  // namespace

Target gpu_target() {
  return {.name = "gpu",
          .delegate = DelegateRules{.family = "GPU",
                                    .device = "GPU",
                                    .refusal_for = refusal_for,
                                    .cautions_for = cautions_for,
                                    .most_partitions = 1},
          .quantizing = QuantizingRules{.types = {"int8", "uint8", "float16", "dynamic"},
                                        .takes_sparse_weights = false},
          .tailoring = TailoringRules{
              .float_forms = float_forms_and({{"to_padded_top_k", to_padded_top_k, Op::TOPK_V2},
                                              borrowed("to_two_rectifiers", Op::LEAKY_RELU)}),
              .forms = forms_and(
                  {{"to_real_cast", on_one_output<to_real_cast>, Op::CAST},
                   {"to_tiles", on_one_output<to_tiles>},
                   {"to_copies", on_one_output<to_copies>, Op::TILE},
                   {"to_padded_rows", on_one_output<to_padded_rows>},
                   {"with_repeated_channels", on_one_output<with_repeated_channels>,
                    Op::DEPTHWISE_CONV_2D},
                   {"to_plain_pointwise", on_one_output<to_plain_pointwise>, Op::CONV_2D},
                   {"to_select_v2", on_one_output<to_select_v2>, Op::SELECT},
                   {"to_convolution", on_one_output<dense_to_convolution>, Op::FULLY_CONNECTED},
                   {"with_distinct_operands", on_one_output<with_distinct_operands>}}),
              .computes_in_float = true}};
}

}  // namespace pare
