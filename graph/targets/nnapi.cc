// The rules of TFLite's NNAPI delegate, as `NNAPIDelegateKernel::Validate` has them when no device
// is named. Pare does not run it.
#include "graph/targets/forms/forms.h"
#include "graph/targets/table.h"
#include "runtime/ops/lstm.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

// Android's API levels, and then NNAPI's own feature levels. Level 31 adds nothing here.
enum Level { k27 = 27, k28, k29, k30, kFeature6, kFeature7 };

// Android 11, the first with int8. Most phones that have NNAPI have this.
constexpr Level kUsualLevel = k30;
// Larger windows could overflow a driver's sums.
constexpr int64_t kLargestQuantizedPool = 256;
// The default of the delegate's options.
constexpr size_t kMostPartitions = 3;

constexpr size_t kOutputGateWeights = lstm::kInputWeights + lstm::kOutputGate;

constexpr TypeSet kReals = kFloats | kUInt8s | kInt8s;
constexpr TypeSet kNumbers = kReals | kInt32s;

// Collects what a node needs of the device.
class Needs {
 public:
  void at_least(Level level, bool applies, std::string what) {
    if (!applies || level <= level_) return;
    level_ = level;
    what_ = std::move(what);
  }
  Refusal refusal_at(Level level) const {
    if (level_ <= level) return std::nullopt;
    if (level_ <= k30) return fmt::format("{} needs API level {}", what_, static_cast<int>(level_));
    return fmt::format("{} needs feature level {}", what_, level_ == kFeature6 ? 6 : 7);
  }

 private:
  Level level_ = k27;
  std::string what_;
};

struct Row {
  std::vector<Op> ops;
  Level since;
  int newest_version;
  TypeSet types;
  // Fails for what no level takes.
  void (*check)(const NodeFacts&, Needs&) = nullptr;
};

void needs_for_type(const NodeFacts& f, Needs& needs, Level level, TypeSet types) {
  needs.at_least(level, is_among(f.data().type, types), "its " + name_of(f.data().type) + " form");
}

template <Level level, TypeSet types>
void check_late_types(const NodeFacts& f, Needs& needs) {
  needs_for_type(f, needs, level, types);
}

void check_arithmetic(const NodeFacts& f, Needs& needs) {
  f.require_rank(kImageRank);
  needs_for_type(f, needs, k30, kInt32s);
  if (f.data().type == DataType::kInt32) f.require_no_activation();
  if (f.node.op == Op::SUB) needs_for_type(f, needs, k29, kUInt8s | kInt8s);
}

void check_squared_difference(const NodeFacts& f, Needs& needs) {
  f.require_rank(kImageRank);
  needs_for_type(f, needs, k29, kUInt8s);
  needs_for_type(f, needs, k30, kInt8s | kInt32s);
}

void check_extremum(const NodeFacts& f, Needs&) {
  for (const size_t side : {0, 1})
    require(f.rank(side) > 0 || f.in(side).is_constant(), "a scalar operand must be constant");
}

void check_select(const NodeFacts& f, Needs&) {
  require(f.in(0).shape == f.in(1).shape, "its condition must have the shape of its branches");
}

void check_layer(const NodeFacts& f, Needs& needs) {
  needs_for_type(f, needs, k29, ~(kFloats | kUInt8s));
  if (f.node.op != Op::DEPTHWISE_CONV_2D) needs.at_least(k29, f.is_hybrid(), "a hybrid layer");
  if (f.data().type != DataType::kUInt8 || !f.in(1).is_quantized() || !f.out().is_quantized() ||
      !f.in(0).is_quantized())
    return;
  const float product = f.in(0).quantization.scale() * f.in(1).quantization.scale();
  needs.at_least(k29, product >= f.out().quantization.scale(),
                 "an output scale below the product of its operands' scales");
}

template <typename Table>
void check_filter(const NodeFacts& f, Needs& needs) {
  check_layer(f, needs);
  const auto& o = f.options<Table>();
  needs.at_least(k29, o.dilation_h() != 1 || o.dilation_w() != 1, "dilation");
}

void check_convolution(const NodeFacts& f, Needs& needs) {
  require(f.node.inputs.size() == 3, "it must have a bias");
  check_filter<fb::Conv2DOptions>(f, needs);
  needs.at_least(k29, f.in(1).quantization.per_channel(), "a scale for each channel");
  needs.at_least(k29, f.in(0).shape.at(3) != f.in(1).shape.at(3), "a grouped convolution");
}

void check_dense(const NodeFacts& f, Needs& needs) {
  require(f.out().type != DataType::kInt16, "its output may not be int16");
  check_layer(f, needs);
  needs.at_least(k30, f.options<fb::FullyConnectedOptions>().keep_dims(),
                 "keeping its input's dimensions");
}

void check_transposed(const NodeFacts& f, Needs&) {
  f.require_constant(0, "output shape");
  f.require_constant(1, "weights");
}

void check_matmul(const NodeFacts& f, Needs&) {
  f.require_rank(kImageRank);
  require(f.in(0).type == f.in(1).type, "its operands must have one type");
  require(f.rank(0) == f.rank(1) &&
              std::equal(f.in(0).shape.begin(), f.in(0).shape.end() - 2, f.in(1).shape.begin()),
          "it cannot broadcast one operand's matrices");
}

void check_pool(const NodeFacts& f, Needs& needs) {
  const auto& o = f.options<fb::PoolOptions>();
  require(f.node.op != Op::AVERAGE_POOL_2D || !is_8bit(f.data().type) ||
              int64_t{o.filter_h()} * o.filter_w() <= kLargestQuantizedPool,
          "a quantized window may span {} values at most", kLargestQuantizedPool);
  needs.at_least(k29, f.node.op == Op::L2_POOL_2D && o.activation() != Activation::NONE,
                 "its fused activation");
}

template <typename Table>
void check_resize(const NodeFacts& f, Needs& needs) {
  f.require_constant(1, "size");
  const auto& o = f.options<Table>();
  needs.at_least(k29, f.out().shape.at(1) != f.out().shape.at(2), "a result that is not square");
  needs_for_type(f, needs, k29, kUInt8s | kInt8s);
  needs.at_least(k30, o.align_corners() || o.half_pixel_centers(),
                 "`align_corners` or `half_pixel_centers`");
}

void check_softmax(const NodeFacts& f, Needs& needs) {
  f.require_rank(kImageRank);
  require(is_among(f.out().type, kReals), "its output may not be {}", name_of(f.out().type));
  needs.at_least(k29, f.rank() != 2 && f.rank() != 4, "a rank other than 2 or 4");
}

void check_l2_norm(const NodeFacts& f, Needs& needs) {
  f.require_no_activation();
  needs_for_type(f, needs, k29, ~kFloats);
  needs.at_least(k29, f.rank() != 4, "a rank other than 4");
}

void check_reduction(const NodeFacts& f, Needs&) {
  require(!f.out().shape.empty(), "its result may not be a scalar");
}

void check_mean(const NodeFacts& f, Needs& needs) {
  check_reduction(f, needs);
  f.require_rank(kImageRank);
  needs_for_type(f, needs, k29, kUInt8s | kInt8s);
}

void check_arg(const NodeFacts& f, Needs&) {
  require(f.out().type == DataType::kInt32, "its result must be int32");
  if (f.in(1).type != DataType::kInt32) f.require_constant(1, "int64 axis");
}

void check_second_ints(const NodeFacts& f, Needs&) { f.constant_ints(1, "second operand"); }

void check_reshape(const NodeFacts& f, Needs& needs) {
  f.require_rank(kImageRank);
  if (f.node.inputs.size() > 1) f.require_constant(1, "shape");
  require(f.node.inputs.size() > 1 || !f.out().shape.empty(), "its result may not be a scalar");
  needs_for_type(f, needs, kFeature6, kInt32s);
}

void check_squeeze(const NodeFacts& f, Needs& needs) {
  const auto* axes = f.options<fb::SqueezeOptions>().axes();
  needs.at_least(k29, !axes || axes->size() == 0, "leaving the axes unnamed");
}

void check_concatenation(const NodeFacts& f, Needs& needs) {
  f.require_no_activation();
  f.require_rank(kImageRank);
  for (size_t i = 1; f.in(0).type == DataType::kUInt8 && i < f.node.inputs.size(); ++i)
    needs.at_least(k29, !f.in(i).quantization.same_grid(f.in(0).quantization), "mixing scales");
}

void check_pack(const NodeFacts& f, Needs& needs) {
  const int32_t axis = f.options<fb::PackOptions>().axis();
  needs.at_least(kFeature6, axis == -1 || axis == f.rank(), "packing along the last axis");
  needs_for_type(f, needs, kFeature6, kUInt8s | kInt32s);
}

void check_unpack(const NodeFacts& f, Needs&) {
  f.require_rank(kImageRank);
  const int32_t axis = f.options<fb::UnpackOptions>().axis();
  require(axis != -1 && axis != f.rank() - 1, "it cannot unpack the last axis");
}

void check_split(const NodeFacts& f, Needs& needs) {
  f.constant_ints(0, "axis");
  needs_for_type(f, needs, k30, kInt8s);
}

void check_split_v(const NodeFacts& f, Needs&) {
  f.constant_ints(1, "sizes");
  f.constant_ints(2, "axis");
  for (const TensorId part : f.node.outputs)
    require(element_count(f.graph.tensors[part].shape) > 0, "no part may be empty");
}

void check_indices(const NodeFacts& f, Needs&) {
  require(f.in(1).type == DataType::kInt32, "its second operand must be int32");
  require(f.node.op != Op::GATHER || f.rank(1) > 0, "its index may not be a scalar");
}

void check_transpose(const NodeFacts& f, Needs&) { f.require_constant(1, "permutation"); }

void check_pad(const NodeFacts& f, Needs& needs) {
  require(element_count(f.in(0).shape) > 0, "its input may not be empty");
  needs.at_least(k29, f.node.inputs.size() == 3, "a value to pad with");
  needs_for_type(f, needs, k29, kUInt8s | kInt8s);
}

void check_crops(const NodeFacts& f, Needs&) {
  require(f.constant_ints(2, "crops") == std::vector<int32_t>(4, 0),
          "it must have two spatial axes, and crop neither");
}

void check_cast(const NodeFacts& f, Needs& needs) {
  require(is_among(f.out().type, kNumbers), "it cannot give {}", name_of(f.out().type));
  needs.at_least(k30, f.in(0).type == DataType::kInt8 || f.out().type == DataType::kInt8, "int8");
}

void check_quantize(const NodeFacts& f, Needs& needs) {
  require(is_8bit(f.out().type), "it cannot give {}", name_of(f.out().type));
  needs.at_least(k30, f.out().type == DataType::kInt8, "an int8 result");
}

void check_dequantize(const NodeFacts& f, Needs& needs) {
  const Tensor& x = f.in(0);
  // Constants in float16 go to the layers that read them, and this node is dropped.
  if (x.type == DataType::kFloat16) return needs.at_least(k30, !x.is_constant(), "float16");
  f.require_data_among(kUInt8s | kInt8s);
  f.require_version(2);
  needs_for_type(f, needs, k29, kInt8s);
  needs.at_least(k30,
                 x.type == DataType::kInt8 && x.is_quantized() && x.quantization.zero_point() != 0,
                 "int8 with a zero point");
}

void check_first_constant(const NodeFacts& f, Needs&) { f.require_constant(0, "first operand"); }

void check_float_weights(const NodeFacts& f, Needs&) {
  require(is_float(f.in(1).type), "its weights must be floats");
}

void check_sequence(const NodeFacts& f, Needs&) {
  const size_t weights = f.node.op == Op::UNIDIRECTIONAL_SEQUENCE_RNN ? 1 : kOutputGateWeights;
  require(!is_float(f.in(0).type) || is_float(f.in(weights).type), "it may not be hybrid");
}

void check_lstm(const NodeFacts& f, Needs& needs) {
  const bool is_basic = f.options<fb::LstmOptions>().kernel() != 0;
  const DataType weights = f.in(is_basic ? 2 : kOutputGateWeights).type;
  require(!is_basic || weights == DataType::kUInt8, "the basic cell must have uint8 weights");
  needs.at_least(k29, is_float(f.in(0).type) && !is_float(weights), "a hybrid cell");
  needs.at_least(k29, f.node.inputs.size() == lstm::kOperands, "layer normalization");
  needs.at_least(k30, weights == DataType::kInt8, "int8");
}

const std::vector<Row>& table() {
  using enum Op;
  constexpr int kAny = kAnyVersion;
  constexpr TypeSet kBytes = kUInt8s | kInt8s;
  // Ops, the first level that has them, their newest version, and the types of their data.
  static const std::vector<Row> kTable = {
      // Arithmetic and comparisons
      {{ADD, MUL}, k27, 2, kNumbers, check_arithmetic},
      {{SUB}, k28, 3, kNumbers, check_arithmetic},
      {{DIV}, k28, 1, kFloats, check_arithmetic},
      {{SQUARED_DIFFERENCE}, k28, 2, kNumbers, check_squared_difference},
      {{POW}, k29, 1, kFloats},
      {{MAXIMUM, MINIMUM}, k29, 3, kNumbers, check_extremum},
      {{EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL}, k29, 2, kNumbers | kBools},
      {{LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT}, k29, 1, kBools},
      {{SELECT}, k29, 2, kNumbers, check_select},
      {{PRELU, LEAKY_RELU}, k29, 1, kReals},
      // Functions of one value
      {{RELU, RELU6, RELU_N1_TO_1, LOGISTIC}, k27, 2, kReals},
      {{TANH}, k27, 2, kReals, check_late_types<k29, kBytes>},
      {{HARD_SWISH}, k27, kAny, kReals},
      {{FLOOR}, k27, 1, kAnyType},
      {{ABS, EXP, LOG, SIN, COS, SQRT}, k29, 1, kFloats},
      {{RSQRT}, k29, 2, kReals, check_late_types<kFeature7, kBytes>},
      {{NEG}, k29, 2, kFloats | kInt32s},
      {{ELU}, k30, 1, kFloats},
      // Changes of type
      {{CAST}, k29, 1, kNumbers, check_cast},
      {{QUANTIZE}, k29, 2, kReals, check_quantize},
      {{DEQUANTIZE}, k27, kAny, kAnyType, check_dequantize},
      {{DENSIFY}, k30, kAny, kAnyType, check_first_constant},
      // Layers
      {{CONV_2D}, k27, 5, kAnyType, check_convolution},
      {{DEPTHWISE_CONV_2D}, k27, 3, kAnyType, check_filter<fb::DepthwiseOptions>},
      {{TRANSPOSE_CONV}, k29, 4, kAnyType, check_transposed},
      {{FULLY_CONNECTED}, k27, 5, kAnyType, check_dense},
      {{BATCH_MATMUL}, kFeature6, 2, kFloats | kInt8s | kInt32s, check_matmul},
      {{EMBEDDING_LOOKUP}, k27, 1, kFloats},
      {{AVERAGE_POOL_2D, MAX_POOL_2D}, k27, 2, kReals, check_pool},
      {{L2_POOL_2D}, k27, 1, kFloats, check_pool},
      {{RESIZE_BILINEAR}, k27, 3, kReals, check_resize<fb::ResizeBilinearOptions>},
      {{RESIZE_NEAREST_NEIGHBOR}, k29, 3, kReals, check_resize<fb::ResizeNearestOptions>},
      {{RNN}, k27, 1, kAnyType, check_float_weights},
      {{SVDF}, k28, 1, kAnyType, check_float_weights},
      {{LSTM}, k28, 3, kAnyType, check_lstm},
      {{UNIDIRECTIONAL_SEQUENCE_LSTM}, k29, 2, kAnyType, check_sequence},
      {{UNIDIRECTIONAL_SEQUENCE_RNN, BIDIRECTIONAL_SEQUENCE_LSTM},
       k29,
       1,
       kAnyType,
       check_sequence},
      // Along axes
      {{SOFTMAX}, k27, 2, kReals, check_softmax},
      {{LOG_SOFTMAX}, k29, 1, kFloats},
      {{L2_NORMALIZATION}, k27, 2, kAnyType, check_l2_norm},
      {{LOCAL_RESPONSE_NORMALIZATION}, k27, 1, kAnyType},
      {{MEAN}, k28, 2, kReals, check_mean},
      {{SUM, REDUCE_PROD}, k29, 1, kFloats, check_reduction},
      {{REDUCE_ANY}, k29, 2, kAnyType, check_reduction},
      {{REDUCE_MAX, REDUCE_MIN}, k29, 2, kReals},
      {{ARG_MAX, ARG_MIN}, k29, 2, kNumbers, check_arg},
      {{TOPK_V2}, k29, 2, kNumbers, check_second_ints},
      // Moves
      {{RESHAPE}, k27, 1, kNumbers, check_reshape},
      {{SQUEEZE}, k28, 1, kAnyType, check_squeeze},
      {{EXPAND_DIMS}, k29, 1, kNumbers, check_second_ints},
      {{TRANSPOSE}, k28, 2, kAnyType, check_transpose},
      {{REVERSE_V2}, kFeature7, 3, kNumbers},
      {{CONCATENATION}, k27, 2, kReals, check_concatenation},
      {{PACK}, k30, 2, kNumbers, check_pack},
      {{UNPACK}, k30, 2, kReals, check_unpack},
      {{SPLIT}, k29, 3, kNumbers, check_split},
      {{SPLIT_V}, k30, 2, kNumbers, check_split_v},
      {{SLICE}, k29, 2, kNumbers, check_indices},
      {{STRIDED_SLICE}, k28, 2, kReals},
      {{GATHER}, k29, 2, kNumbers | set_of(DataType::kFloat16), check_indices},
      {{TILE}, k29, 1, kNumbers, check_indices},
      {{PAD, PADV2}, k28, 2, kReals, check_pad},
      {{MIRROR_PAD}, kFeature7, 2, kNumbers, check_pad},
      {{SPACE_TO_DEPTH}, k27, 2, kReals},
      {{DEPTH_TO_SPACE}, k27, kAny, kReals},
      {{SPACE_TO_BATCH_ND}, k28, 2, kAnyType},
      {{BATCH_TO_SPACE_ND}, k28, 2, kAnyType, check_crops},
      {{FILL}, k30, 1, kFloats | kInt32s | kInt64s, check_first_constant},
  };
  return kTable;
}

Refusal refusal_at(const NodeFacts& f, Level level) {
  Needs needs;
  const Refusal at_any_level = refusal_by([&] {
    const Row* row = row_for(table(), f.node.op);
    if (!row) fail("NNAPI has no {}", op_name(f.node));
    needs.at_least(row->since, true, "the op");
    const bool is_half_constant = f.data().type == DataType::kFloat16 && f.data().is_constant();
    if (!is_half_constant) f.require_data_among(row->types);
    if (row->check) row->check(f, needs);
    f.require_version(row->newest_version);
  });
  return at_any_level ? at_any_level : needs.refusal_at(level);
}

template <Level level>
Refusal refusal_for(const JudgedNode& judged) {
  return refusal_at({judged.graph, judged.graph.nodes[judged.id]}, level);
}

// The delegate passes these on, but NNAPI's own reference does not allow them.
std::vector<Caution> cautions_for(const Subgraph& graph, const Node& node) {
  const NodeFacts f{graph, node};
  std::vector<Caution> cautions;
  if (f.highest_rank() > kImageRank)
    cautions.push_back({.text = "many of NNAPI's ops stop at four axes", .is_worth_mending = true});
  if (LayerSlots::of(node.op) && f.data().type == DataType::kInt16)
    cautions.push_back({.text = "NNAPI's layers have no int16 form", .changes_results = true});
  if (node.op == Op::FULLY_CONNECTED && f.in(1).quantization.per_channel())
    cautions.push_back({"NNAPI's dense layer has one scale for all its weights"});
  return cautions;
}

// A file for the usual level should also suit the one before, where that costs only reshapes.
std::vector<Caution> usual_cautions_for(const Subgraph& graph, const Node& node) {
  std::vector<Caution> cautions = cautions_for(graph, node);
  if (const Refusal older = refusal_at({graph, node}, k29))
    cautions.push_back(
        {.text = "Android 10 leaves it to the CPU: " + *older, .is_worth_mending = true});
  return cautions;
}

template <Level level>
Target target_at(std::string name) {
  const bool is_usual = level == kUsualLevel;
  std::vector<std::string> types = {"uint8", "float16"};
  if (level >= k29) types.insert(types.begin(), "int8");
  return {
      .name = std::move(name),
      .delegate = DelegateRules{.family = "NNAPI",
                                .device = "device",
                                .refusal_for = refusal_for<level>,
                                .cautions_for = is_usual ? usual_cautions_for : cautions_for,
                                .most_partitions = kMostPartitions,
                                .keeps_state = true},
      .quantizing = QuantizingRules{.usual_type = level >= k30 ? DataType::kInt8 : DataType::kUInt8,
                                    .types = std::move(types),
                                    .rewrites = {borrowed("to_scaled_mean", Op::SUM)},
                                    .per_channel_dense = false,
                                    .takes_sparse_weights = false},
      .tailoring = TailoringRules{
          .float_forms = float_forms_and(
              {{"with_float_weights", on_one_output<with_float_weights>},
               {"cast_without_bools", on_one_output<cast_without_bools>, Op::CAST},
               {"move_bools_as_floats", on_one_output<move_bools_as_floats>},
               {"to_triangular_sum", on_one_output<to_triangular_sum>, Op::CUMSUM},
               {"to_dense_layers", on_one_output<matmul_to_dense>, Op::BATCH_MATMUL},
               {"to_ungrouped", on_one_output<to_ungrouped>, Op::CONV_2D},
               borrowed("to_undilated", Op::CONV_2D),
               borrowed("to_two_rectifiers", Op::LEAKY_RELU),
               borrowed("to_scaled_mean", Op::SUM)}),
          .forms = forms_and({{"to_tiles", on_one_output<to_tiles>},
                              {"to_copies", on_one_output<to_copies>, Op::TILE},
                              {"to_select", on_one_output<to_select>},
                              {"to_mean", on_one_output<pool_to_mean>, Op::AVERAGE_POOL_2D}})}};
}

}  // namespace

std::vector<Target> nnapi_targets() {
  return {target_at<kUsualLevel>("nnapi"),   target_at<k27>("nnapi-27"),
          target_at<k28>("nnapi-28"),        target_at<k29>("nnapi-29"),
          target_at<kFeature6>("nnapi-fl6"), target_at<kFeature7>("nnapi-fl7")};
}

}  // namespace pare
