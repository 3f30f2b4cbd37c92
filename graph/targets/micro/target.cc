// TFLite Micro with its portable kernels, and every op registered.
#include "graph/targets/forms/forms.h"
#include "graph/targets/micro/arena.h"
#include "graph/targets/table.h"
#include "runtime/ops/custom_options.h"
#include "runtime/ops/lstm.h"

namespace pare {
namespace {

constexpr TypeSet kNarrow = kFloats | kInt8s;
constexpr TypeSet kReals = kNarrow | kInt16s;
constexpr TypeSet kNumbers = kReals | kInt32s;

// Of the kernels that index each axis by itself.
constexpr int kHighestRank = 5;

struct Row {
  std::vector<Op> ops;
  TypeSet types;
  size_t bytes_per_node;
  void (*check)(const NodeFacts&) = nullptr;
};

template <int highest>
void check_rank(const NodeFacts& f) {
  f.require_rank(highest);
}

void check_weights(const NodeFacts& f) {
  const DataType x = f.data().type;
  const DataType weights = f.in(1).type;
  const bool may_be_narrow = x == DataType::kInt8 && f.node.op != Op::TRANSPOSE_CONV;
  require(is_float(x) ? weights == x
                      : weights == DataType::kInt8 || (weights == DataType::kInt4 && may_be_narrow),
          "it has no kernel for {} values with {} weights", name_of(x), name_of(weights));
}

void check_depthwise(const NodeFacts& f) {
  check_weights(f);
  f.require_true_depth_multiplier();
}

void check_dense(const NodeFacts& f) {
  check_weights(f);
  require(f.in(1).type != DataType::kInt4 || !f.in(1).quantization.per_channel(),
          "int4 weights must have a single scale");
  require(f.out().type == f.in(0).type, "its input and its output must have one type");
}

void check_matmul(const NodeFacts& f) {
  f.require_rank(kHighestRank);
  require(f.in(0).type == f.in(1).type && f.in(0).type == f.out().type,
          "its operands and its result must have one type");
}

void check_lstm(const NodeFacts& f) {
  constexpr std::array kLacked = {lstm::kPeepholes, lstm::kProjection, lstm::kLayerNorms};
  require(f.has(lstm::kInputWeights) &&
              std::ranges::none_of(kLacked, [&](size_t i) { return f.has(i); }),

          "it has only the plain cell: four gates, and no peepholes, projection or normalization");
  check_weights(f);
}

void check_prelu(const NodeFacts& f) {
  f.require_rank(kImageRank);
  require(f.in(1).type != DataType::kInt16, "its slopes may not be int16");
}

void check_scaled(const NodeFacts& f) {
  require(is_float(f.data().type) || f.data().type == DataType::kInt32 || f.data().is_quantized(),
          "its {} values must be quantized", name_of(f.data().type));
}

void check_cast(const NodeFacts& f) {
  require(is_among(f.out().type, kNumbers | kBools), "it cannot give {}", name_of(f.out().type));
}

void check_quantize(const NodeFacts& f) {
  const DataType from = f.in(0).type;
  const DataType to = f.out().type;
  require((from != DataType::kUInt8 || to == DataType::kInt8) &&
              (to != DataType::kUInt8 || from == DataType::kInt8),
          "uint8 converts only to and from int8");
  require(!f.out().quantization.per_channel(), "it needs a single scale");
}

void check_dequantize(const NodeFacts& f) {
  require(!f.in(0).quantization.per_channel(), "it needs a single scale");
}

void check_arg(const NodeFacts& f) {
  require(f.out().type == DataType::kInt32 && f.in(1).type == DataType::kInt32,
          "its axis and its result must be int32");
}

void check_indices(const NodeFacts& f) {
  require(f.in(1).type == DataType::kInt32, "its second operand must be int32");
}

void check_second_constant(const NodeFacts& f) { f.require_constant(1, "second operand"); }
void check_first_constant(const NodeFacts& f) { f.require_constant(0, "first operand"); }

void check_ranked_with_ints(const NodeFacts& f) {
  f.require_rank(kHighestRank);
  const std::vector<int32_t> values = f.constant_ints(1, "second operand");
  require(std::ranges::all_of(values, [](int32_t value) { return value >= 0; }),
          "its second operand may hold no negative number");
}

void check_broadcast(const NodeFacts& f) {
  f.require_rank(kHighestRank);
  f.require_constant(1, "shape");
}

void check_concatenation(const NodeFacts& f) {
  f.require_no_activation();
  require(f.node.inputs.size() <= kMostMicroParts, "it may join {} parts at most", kMostMicroParts);
}

void check_split_v(const NodeFacts& f) { f.require_constant(2, "axis"); }

void check_strided_slice(const NodeFacts& f) {
  f.require_rank(kImageRank);
  for (const size_t operand : {1, 2, 3}) {
    require(std::ssize(f.constant_ints(operand, "bounds and strides")) == f.rank(),
            "it needs bounds for every axis");
  }
  const auto& o = f.options<fb::StridedSliceOptions>();
  require(o.ellipsis_mask() == 0 && o.new_axis_mask() == 0 && !o.end_is_offset(),
          "it may have no ellipsis, new axis or offset");
}

void check_custom(const NodeFacts& f) {
  const std::string& name = f.node.custom_name;
  if (name == kDetectionPostProcess) {
    return require(is_float(f.in(0).type) && is_float(f.in(1).type) && is_float(f.in(2).type),
                   "its boxes, scores and anchors must be floats");
  }
  require(name.starts_with("Signal") || name == "CIRCULAR_BUFFER" || name == "TFLM_DECODE",
          "TFLite Micro has no such custom op");
}

const std::vector<Row>& table() {
  using enum Op;
  constexpr TypeSet kOrdered = kNarrow | kInt32s | kInt64s;
  // Ops, the types of their data, and the bytes of the arena that each node keeps.
  static const std::vector<Row> kTable = {
      // Arithmetic and comparisons
      {{ADD, SUB}, kNumbers, 88, check_scaled},
      {{MUL}, kNumbers, 56, check_scaled},
      {{DIV}, kNarrow | kInt32s, 56, check_scaled},
      {{SQUARED_DIFFERENCE}, kNumbers, 128, check_scaled},
      {{FLOOR_DIV, FLOOR_MOD}, kFloats, 0},
      {{ADD_N}, kNarrow, 16},
      {{MAXIMUM, MINIMUM}, kNumbers | kInt64s, 0},
      {{EQUAL, NOT_EQUAL}, kOrdered | kBools, 48},
      {{LESS, LESS_EQUAL, GREATER, GREATER_EQUAL}, kOrdered, 48},
      {{LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT}, kBools, 0},
      {{SELECT_V2}, kReals, 16},
      {{PRELU}, kReals, 48, check_prelu},
      // Functions of one value
      {{CEIL, FLOOR, ROUND, SIN, COS, EXP, LOG, NEG, SQRT, SQUARE}, kFloats, 0},
      {{ABS, RSQRT, RELU, RELU6, LEAKY_RELU}, kReals, 56},
      {{LOGISTIC, TANH}, kReals, 32},
      {{HARD_SWISH}, kNarrow, 32},
      {{ELU}, kNarrow, 272},
      {{ZEROS_LIKE}, kOrdered, 0},
      // Changes of type
      {{CAST}, kNumbers | kBools, 16, check_cast},
      {{QUANTIZE}, kNumbers | kUInt8s, 48, check_quantize},
      {{DEQUANTIZE}, kInt8s | kUInt8s | kInt16s, 48, check_dequantize},
      // Layers
      {{CONV_2D, TRANSPOSE_CONV}, kReals, 128, check_weights},
      {{DEPTHWISE_CONV_2D}, kReals, 128, check_depthwise},
      {{FULLY_CONNECTED}, kReals, 112, check_dense},
      {{BATCH_MATMUL}, kReals, 96, check_matmul},
      {{EMBEDDING_LOOKUP}, kNarrow, 48},
      {{AVERAGE_POOL_2D, MAX_POOL_2D}, kReals, 80},
      {{L2_POOL_2D}, kFloats, 80},
      {{RESIZE_BILINEAR}, kNarrow, 8, check_second_constant},
      {{RESIZE_NEAREST_NEIGHBOR}, kReals, 8, check_second_constant},
      {{SVDF}, kNarrow, 80, check_weights},
      {{UNIDIRECTIONAL_SEQUENCE_LSTM}, kReals, 800, check_lstm},
      // Along axes
      {{SOFTMAX}, kReals, 96},
      {{LOG_SOFTMAX}, kNarrow, 48},
      {{L2_NORMALIZATION}, kNarrow, 16, check_rank<kImageRank>},
      {{MEAN, SUM}, kReals, 56, check_indices},
      {{REDUCE_MAX, REDUCE_MIN}, kNarrow, 56, check_indices},
      {{REDUCE_ALL}, kBools, 56, check_indices},
      {{CUMSUM}, kNarrow, 8},
      {{ARG_MAX, ARG_MIN}, kNarrow, 8, check_arg},
      // Shapes and moves
      {{SHAPE, BROADCAST_ARGS}, kAnyType, 8},
      {{RESHAPE, SQUEEZE}, kAnyType, 40},
      {{EXPAND_DIMS}, kReals, 0, check_second_constant},
      {{TRANSPOSE}, kReals, 0, check_ranked_with_ints},
      {{REVERSE_V2}, kNumbers | kUInt8s | kInt64s | kBools, 0},
      {{CONCATENATION}, kNumbers | kInt64s | kBools, 104, check_concatenation},
      {{PACK}, kNumbers | kInt64s, 8},
      {{UNPACK}, kNumbers, 8},
      {{SPLIT}, kNumbers, 8, check_first_constant},
      {{SPLIT_V}, kNumbers, 8, check_split_v},
      {{SLICE}, kNumbers | kBools, 0, check_rank<kHighestRank>},
      {{STRIDED_SLICE}, kNumbers | kBools, 120, check_strided_slice},
      {{GATHER, GATHER_ND}, kNarrow, 48, check_indices},
      {{BROADCAST_TO}, kAnyType, 0, check_broadcast},
      {{PAD, PADV2}, kNumbers, 72, check_ranked_with_ints},
      {{MIRROR_PAD}, kNarrow, 48},
      {{SPACE_TO_BATCH_ND, BATCH_TO_SPACE_ND, SPACE_TO_DEPTH, DEPTH_TO_SPACE}, kNarrow, 40},
      {{DYNAMIC_UPDATE_SLICE}, kNumbers, 0},
      {{FILL}, kNarrow | kInt32s, 0, check_first_constant},
      // Control and state
      {{IF, WHILE, CALL_ONCE, VAR_HANDLE, READ_VARIABLE, ASSIGN_VARIABLE}, kAnyType, 32},
      {{CUSTOM}, kAnyType, 160, check_custom},
  };
  return kTable;
}

Refusal refusal_for(const JudgedNode& judged) {
  const NodeFacts f{judged.graph, judged.graph.nodes[judged.id]};
  return refusal_by([&] {
    const Row* row = row_for(table(), f.node.op);
    if (!row) fail("TFLite Micro has no {}", op_name(f.node));
    f.require_data_among(row->types);
    for (const Tensor* tensor : f.tensors()) {
      require(!tensor->sparsity, "TFLite Micro has no sparse tensors");
      require(tensor->type != DataType::kString, "TFLite Micro has no strings");
    }
    if (row->check) row->check(f);
  });
}

std::vector<Caution> cautions_for(const Subgraph& graph, const Node& node) {
  const NodeFacts f{graph, node};
  if (node.op != Op::RELU6 || !f.out().is_quantized() ||
      f.in(0).quantization.same_grid(f.out().quantization))
    return {};
  return {{.text = "TFLite Micro gets it wrong: it leaves the result on its input's scale",
           .changes_results = true}};
}

}  // namespace

size_t micro_bytes_per_node(Op op) {
  const Row* row = row_for(table(), op);
  return row ? row->bytes_per_node : 0;
}

Target micro_target() {
  return {
      .name = "micro",
      .delegate = DelegateRules{.family = "Micro",
                                .device = "microcontroller",
                                .refusal_for = refusal_for,
                                .cautions_for = cautions_for,
                                .keeps_state = true,
                                .stands_alone = true},
      .quantizing = QuantizingRules{.types = {"int8", "int16x8"}, .takes_sparse_weights = false},
      .tailoring =
          TailoringRules{
              .float_forms = float_forms_and(
                  {{"with_float_weights", on_one_output<with_float_weights>},
                   {"to_repeated_arg_max", to_repeated_arg_max, Op::TOPK_V2},
                   {"select_to_arithmetic", on_one_output<select_to_arithmetic>, Op::SELECT_V2},
                   {"move_bools_as_floats", on_one_output<move_bools_as_floats>}}),
              .forms = forms_and(
                  {{"by_way_of_int8", on_one_output<by_way_of_int8>},
                   {"to_broadcasts", on_one_output<to_broadcasts>},
                   {"with_separate_rescaling", on_one_output<with_separate_rescaling>, Op::RELU6},
                   {"to_select_v2", on_one_output<to_select_v2>, Op::SELECT},
                   {"to_few_parts", on_one_output<to_few_parts>, Op::CONCATENATION}})},
      .arena_for = micro_arena};
}

}  // namespace pare
