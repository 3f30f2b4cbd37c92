// The rules of TFLite's own Hexagon delegate, as its source has them. Pare does not run it.
#include <algorithm>

#include "graph/targets/hexagon/rewrites.h"
#include "graph/targets/target.h"
#include "graph/tflite/op_versions.h"

namespace pare {
namespace {

// It raises smaller per-channel scales to this share of a layer's largest.
constexpr float kLeastScaleShare = 1.0F / 1024;

struct Versions {
  int oldest;
  int newest;
  std::vector<Op> ops;
};

const Versions* versions_of(Op op) {
  using enum Op;
  static const std::vector<Versions> kTable = {
      {1, 1, {RESHAPE, HARD_SWISH, NEG}},
      {2, 2, {RELU, SQUARED_DIFFERENCE, RSQRT}},
      {1, 2, {ADD, SUB, MUL, MINIMUM, MAXIMUM, LOGISTIC, TANH, RELU6, QUANTIZE}},
      {1, 2, {AVERAGE_POOL_2D, MAX_POOL_2D, MEAN, L2_NORMALIZATION, SOFTMAX, ARG_MAX, ARG_MIN}},
      {1, 2, {SPLIT, CONCATENATION, PACK, PAD, MIRROR_PAD, SLICE, STRIDED_SLICE, TRANSPOSE}},
      {1, 2, {SPACE_TO_DEPTH, DEPTH_TO_SPACE}},
      {1, 3, {CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV}},
      {1, 3, {RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR}},
      {1, 4, {FULLY_CONNECTED}},
  };
  const auto found = std::ranges::find_if(
      kTable, [&](const Versions& row) { return std::ranges::count(row.ops, op) > 0; });
  return found == kTable.end() ? nullptr : &*found;
}

class NodeRules {
 public:
  NodeRules(const Subgraph& graph, const Node& node) : graph_(graph), node_(node) {}

  void check() const {
    const Versions* versions = versions_of(node_.op);
    if (!versions) fail("the stock delegate has no {}", op_name(node_));
    for (const auto* tensors : {&node_.inputs, &node_.outputs}) {
      for (const TensorId id : *tensors) {
        require(id == kAbsent || graph_.tensors[id].shape.size() <= 4,
                "its tensors may have rank 4 at most");
      }
    }
    check_operands();
    const int version = node_.version > 0 ? node_.version : lowest_version(graph_, node_);
    require(version >= versions->oldest && version <= versions->newest,
            "its op version is {}, and the stock delegate takes {} {}", version,
            versions->oldest == versions->newest ? "only" : "at most", versions->newest);
  }

 private:
  void check_operands() const {
    using enum Op;
    switch (node_.op) {
      case CONV_2D:
        return check_convolution();
      case DEPTHWISE_CONV_2D:
        return check_depthwise();
      case TRANSPOSE_CONV:
        check_weighted(2, 3);
        check_int32(0, "output shape");
        return check_strides(node_.options.as<fb::TransposeConvOptions>());
      case FULLY_CONNECTED:
        return check_dense();
      case AVERAGE_POOL_2D:
      case MAX_POOL_2D:
      case L2_NORMALIZATION:
        return check_pool();
      case SPLIT:
        check_data(1);
        return check_constant_int32(0, "axis");
      case MEAN:
        check_data(0);
        return check_constant_int32(1, "axis");
      case PAD:
      case MIRROR_PAD:
        check_data(0);
        require(node_.inputs.size() == 2, "it must have two inputs");
        return check_constant_int32(1, "paddings");
      case RESIZE_BILINEAR:
      case RESIZE_NEAREST_NEIGHBOR:
        check_data(0);
        return check_constant_int32(1, "size");
      case SLICE:
        check_data(0);
        return require(in(1).is_constant() && in(2).is_constant(),
                       "its begin and size must be constants");
      case STRIDED_SLICE:
        return check_strided_slice();
      case ARG_MAX:
      case ARG_MIN:
      case TRANSPOSE:
        check_data(0);
        return check_int32(1, "second input");
      case RESHAPE:
        check_data(0);
        return require(node_.inputs.size() <= 2, "it may have two inputs at most");
      case SQUARED_DIFFERENCE:
      case RSQRT:
        return require(in(0).type == DataType::kInt8, "its input is {}, and must be int8",
                       name_of(in(0).type));
      default:
        for (size_t i = 0; i < node_.inputs.size(); ++i) check_data(i);
    }
  }

  void check_convolution() const {
    const auto& o = node_.options.as<fb::Conv2DOptions>();
    check_filter(o);
    require(o.dilation_h() == 1 && o.dilation_w() == 1, "it may not be dilated");
  }

  void check_depthwise() const {
    const auto& o = node_.options.as<fb::DepthwiseOptions>();
    check_filter(o);
    const bool is_dilated = o.dilation_h() != 1 || o.dilation_w() != 1;
    require(in(1).shape.at(1) >= 2, "its filter must be at least 2 high");
    require(!is_dilated || (o.stride_h() == 1 && o.stride_w() == 1),
            "it may be dilated only at stride 1");
    require(in(1).shape.at(3) == in(0).shape.at(3) || (!is_dilated && in(0).shape[3] == 1),
            "a depth multiplier above 1 needs one input channel and no dilation");
  }

  void check_dense() const {
    check_weighted(0, 2);
    require(!in(1).quantization.per_channel(), "its weights must be quantized per tensor");
    require(node_.inputs.size() == 3, "it must have three input slots, even with no bias");
    if (node_.inputs[2] != kAbsent) check_constant_int32(2, "bias");
    require(!node_.options.as<fb::FullyConnectedOptions>().keep_dims(),
            "it may not keep its input's dimensions");
  }

  void check_pool() const {
    check_data(0);
    require(node_.activation() == Activation::NONE, "it may not have a fused activation");
    const auto& o = node_.options.as<fb::PoolOptions>();
    require(node_.op != Op::MAX_POOL_2D || o.padding() != Padding::SAME ||
                std::max(o.filter_h(), o.filter_w()) <= kLargestPaddedStockPool,
            "with SAME padding, its window's sides may be {} at most", kLargestPaddedStockPool);
  }

  void check_strided_slice() const {
    check_data(0);
    for (size_t i = 1; i <= 3; ++i) check_constant_int32(i, "begin, end and strides");
    const auto& o = node_.options.as<fb::StridedSliceOptions>();
    require(o.ellipsis_mask() == 0 && o.new_axis_mask() == 0,
            "it may have no ellipsis and no new axis");
  }

  template <typename Table>
  void check_filter(const Table& options) const {
    check_weighted(0, 2);
    require(node_.input(2) != kAbsent, "it must have a bias");
    check_strides(options);
  }

  template <typename Table>
  static void check_strides(const Table& options) {
    require(std::max(options.stride_h(), options.stride_w()) <= 3, "its strides may be 3 at most");
  }

  void check_weighted(size_t input, size_t bias) const {
    check_data(input);
    check_data(1);
    if (node_.input(bias) != kAbsent) check_int32(bias, "bias");
    // The delegate claims such a convolution, and then fails to build the whole graph.
    require(node_.op == Op::FULLY_CONNECTED || in(1).is_constant(),
            "its weights must be a plain constant. If they are sparse, run `pare densify`");
  }

  void check_data(size_t index) const {
    require(is_8bit(in(index).type), "its input is {}, and must be uint8 or int8",
            name_of(in(index).type));
  }
  void check_int32(size_t index, std::string_view role) const {
    require(in(index).type == DataType::kInt32, "its {} must be int32", role);
  }
  void check_constant_int32(size_t index, std::string_view role) const {
    check_int32(index, role);
    require(in(index).is_constant(), "its {} must be constant", role);
  }

  const Tensor& in(size_t index) const {
    require(node_.input(index) != kAbsent, "it lacks operand {}", index);
    return graph_.tensors[node_.inputs[index]];
  }

  const Subgraph& graph_;
  const Node& node_;
};

Refusal refusal_for(const JudgedNode& node) {
  try {
    NodeRules(node.graph, node.graph.nodes[node.id]).check();
  } catch (const Error& rule) {
    return rule.what();
  }
  return std::nullopt;
}

bool changes_results(const Subgraph& graph, const Node& node) {
  if (node.input(1) == kAbsent) return false;
  const Quantization& weights = graph.tensors[node.inputs[1]].quantization;
  if (!weights.per_channel()) return false;
  const auto [least, most] = std::ranges::minmax(weights.scales);
  return least < most * kLeastScaleShare;
}

std::vector<Caution> cautions_for(const Subgraph& graph, const Node& node) {
  constexpr int32_t kLargestResize = 65;
  std::vector<Caution> cautions;
  if (node.input(1) == kAbsent) return cautions;
  const Tensor& second = graph.tensors[node.inputs[1]];
  if (node.op == Op::DEPTHWISE_CONV_2D && second.shape.at(2) != 3)
    cautions.push_back({"the delegate's README allows only depthwise filters of width 3"});
  if (node.op == Op::RESIZE_BILINEAR &&
      std::ranges::max(second.values().as<int32_t>()) > kLargestResize) {
    cautions.push_back({fmt::format("older releases take sizes only up to {}", kLargestResize)});
  }
  // The delegate pads shapes to four axes, and moves each axis on by as many, even a negative one.
  if (node.op == Op::MEAN && graph.tensors[node.inputs[0]].shape.size() < 4 &&
      std::ranges::any_of(second.values().to_vector<int32_t>(),
                          [](int32_t axis) { return axis < 0; })) {
    cautions.push_back({.text = "below rank 4 the delegate takes a negative axis for another one. "
                                "Quantize the float model with --target stock-hexagon",
                        .changes_results = true});
  }
  if (changes_results(graph, node)) {
    cautions.push_back(
        {.text = fmt::format(
             "the delegate raises scales under 1/{} of the largest, which changes results",
             1 / kLeastScaleShare),
         .changes_results = true});
  }
  return cautions;
}

}  // namespace

Target stock_hexagon_target() {
  return {.name = "stock-hexagon",
          .delegate = DelegateRules{.family = "Hexagon",
                                    .device = "DSP",
                                    .refusal_for = refusal_for,
                                    .cautions_for = cautions_for,
                                    // The defaults of its options.
                                    .most_partitions = 4,
                                    .fewest_nodes = 2},
          .quantizing = QuantizingRules{.usual_type = DataType::kUInt8,
                                        .rewrites = stock_hexagon_rewrites(),
                                        .per_channel_dense = false,
                                        .least_scale_share = kLeastScaleShare,
                                        .takes_sparse_weights = false}};
}

}  // namespace pare
