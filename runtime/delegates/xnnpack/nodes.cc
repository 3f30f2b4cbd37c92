#include "runtime/delegates/xnnpack/nodes.h"

#include <cmath>

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/transposed_and_3d.h"

namespace pare::xnnpack {
namespace {

void require_ratio(double ratio, double lowest, std::string_view what) {
  constexpr double kHighest = 256;
  require(ratio >= lowest && ratio < kHighest, "{} is out of its range", what);
}

class Planner {
 public:
  Planner(const GraphView& graph, NodeId id)
      : graph_(graph), context_(graph.context(id)), node_(*context_.node) {}

  Definition plan() const {
    // Each gets a value in XNNPACK's graph, also one that the op never reads.
    for (const TensorId id : node_.inputs) {
      if (id == kAbsent || graph_.is_constant(id)) continue;
      const Value& operand = graph_.value(id);
      if (operand.type != DataType::kFloat32 &&
          (!operand.is_quantized() || operand.quantization->per_channel()))
        fail("it lacks this op for {}", name_of(operand.type));
    }
    switch (node_.op) {
      case Op::CONV_2D:
      case Op::DEPTHWISE_CONV_2D:
        return convolution();
      case Op::TRANSPOSE_CONV:
        return transposed_convolution();
      case Op::FULLY_CONNECTED:
        return fully_connected();
      case Op::AVERAGE_POOL_2D:
      case Op::MAX_POOL_2D:
        return pooling();
      case Op::MEAN:
        return mean();
      case Op::ADD:
        return binary(xnn_binary_add);
      case Op::SUB:
        return binary(xnn_binary_subtract);
      case Op::MUL:
        return binary(xnn_binary_multiply);
      case Op::DIV:
        return binary(xnn_binary_divide);
      case Op::MAXIMUM:
        return binary(xnn_binary_maximum);
      case Op::MINIMUM:
        return binary(xnn_binary_minimum);
      case Op::SQUARED_DIFFERENCE:
        return binary(xnn_binary_squared_difference);
      case Op::ABS:
        return elementwise(xnn_unary_abs);
      case Op::CEIL:
        return elementwise(xnn_unary_ceiling);
      case Op::FLOOR:
        return elementwise(xnn_unary_floor);
      case Op::ROUND:
        return elementwise(xnn_unary_bankers_rounding);
      case Op::HARD_SWISH:
        return elementwise(xnn_unary_hardswish);
      case Op::LOGISTIC:
        return elementwise(xnn_unary_sigmoid);
      case Op::NEG:
        return elementwise(xnn_unary_negate);
      case Op::SQUARE:
        return elementwise(xnn_unary_square);
      case Op::SQRT:
        return elementwise(xnn_unary_square_root);
      case Op::SOFTMAX:
        require(context_.options<fb::SoftmaxOptions>().beta() == 1, "beta is not 1");
        return unary(xnn_define_softmax);
      case Op::ELU:
        return elementwise(xnn_unary_elu, {.elu = {.alpha = 1}});
      case Op::LEAKY_RELU:
        return leaky_relu();
      case Op::RELU:
        return clamp(Clamp::of(Activation::RELU));
      case Op::RELU6:
        return clamp(Clamp::of(Activation::RELU6));
      case Op::RELU_N1_TO_1:
        return clamp(Clamp::of(Activation::RELU_N1_TO_1));
      case Op::RELU_0_TO_1:
        return clamp({0, 1});
      case Op::PRELU:
        return binary(xnn_binary_prelu);
      case Op::QUANTIZE:
      case Op::DEQUANTIZE:
        return conversion();
      case Op::PAD:
        return pad();
      case Op::RESHAPE:
      case Op::SQUEEZE:
      case Op::EXPAND_DIMS:
        return reshape();
      case Op::RESIZE_BILINEAR:
        return resize();
      case Op::DEPTH_TO_SPACE:
        return depth_to_space();
      default:
        require(node_.op == Op::CUSTOM && node_.custom_name == kMediaPipeTransposedConvolution,
                "it has no such op");
        return transposed_convolution();
    }
  }

 private:
  // Checks the output and an activation operand. `quantized_too` allows 8-bit tensors.
  std::pair<TensorId, TensorId> ends(bool quantized_too, size_t operand = 0) const {
    for (const Value* value : {&context_.in(operand), static_cast<const Value*>(&context_.out())}) {
      if (value->type != DataType::kFloat32 && !(quantized_too && value->is_quantized())) {
        fail("it lacks this op for {}", name_of(value->type));
      }
      require(value->type == DataType::kFloat32 || std::isnormal(value->scale()),
              "a scale is too small");
      require(value->size() > 0 && value->rank() <= XNN_MAX_TENSOR_DIMS,
              "a tensor is empty or has too many axes");
    }
    return {node_.inputs[operand], node_.outputs[0]};
  }

  Clamp activation() const {
    if (context_.out().is_quantized()) {
      const IntegerRange range = stored_range(node_.activation(), context_.out());
      require(range.min < range.max, "the activation leaves only one value");
    }
    return Clamp::of(node_.activation());
  }

  void check_layer(size_t input_operand, size_t bias_operand) const {
    const Value& input = context_.in(input_operand);
    const Value& weights = context_.in(1);
    require(graph_.is_constant(node_.inputs[1]) && (node_.input(bias_operand) == kAbsent ||
                                                    graph_.is_constant(node_.input(bias_operand))),
            "the weights or the bias are not constant");
    require(weights.type == input.type && weights.size() > 0,
            "it has no kernel for 8-bit weights on float activations");
    if (input.type == DataType::kFloat32) return;
    const Quantization& q = *weights.quantization;
    require(weights.type == DataType::kInt8 ? q.zero_point() == 0 : !q.per_channel(),
            "the weights' quantization is unusual");
    for (const float scale : q.scales) {
      require(std::isnormal(scale), "a scale is too small");
      require_ratio(input.scale() * scale / context_.out().scale(), 0x1p-32,
                    "the requantization factor");
    }
  }

  Definition convolution() const {
    check_layer(0, 2);
    const Value& filter = context_.in(1);
    return [*this, io = ends(true), &filter, limit = activation(),
            g = convolution_geometry(node_, context_.in().shape, filter.shape)](
               SubgraphBuilder& b) {
      const bool depthwise = node_.op == Op::DEPTHWISE_CONV_2D;
      const uint32_t weights = b.weights(node_.inputs[1], filter.shape, depthwise ? 3 : 0);
      const uint32_t bias = b.bias(node_.input(2), context_.in(), filter, g.out_channels);
      const auto define = [&](auto function, auto... channels) {
        const Window& h = g.height;
        const Window& w = g.width;
        return function(b.subgraph(), h.pad_before, w.pad_after, h.pad_after, w.pad_before, h.size,
                        w.size, h.stride, w.stride, h.dilation, w.dilation, channels..., limit.min,
                        limit.max, b.value(io.first), weights, bias, b.value(io.second), 0);
      };
      return depthwise ? define(xnn_define_depthwise_convolution_2d, g.out_channels / g.groups,
                                g.in_channels)
                       : define(xnn_define_convolution_2d, g.groups, g.in_channels / g.groups,
                                g.out_channels / g.groups);
    };
  }

  Definition transposed_convolution() const {
    const TransposedConvolution op = TransposedConvolution::of(context_);
    check_layer(op.input_operand, op.bias_operand);
    require(!op.layer.weights.quantization->per_channel(),
            "it lacks this op for per-channel weights");
    // XNNPACK subtracts an offset within the stride from the output's size, and overruns a buffer.
    require(context_.out().dim(1) >= op.geometry.height.stride &&
                context_.out().dim(2) >= op.geometry.width.stride,
            "the output is smaller than the stride");
    // Output positions beyond those that the last window reaches.
    const auto extra = [](const Window& w) {
      return w.input + w.pad_before + w.pad_after - (w.output - 1) * w.stride - w.size;
    };
    return [*this, op, extra, io = ends(true, op.input_operand),
            limit = activation()](SubgraphBuilder& b) {
      const Window& h = op.geometry.height;
      const Window& w = op.geometry.width;
      const LayerOperands& layer = op.layer;
      const uint32_t weights = b.weights(node_.inputs[1], layer.weights.shape, 0);
      const uint32_t bias =
          b.bias(node_.input(op.bias_operand), layer.input, layer.weights, layer.channels);
      return xnn_define_deconvolution_2d(
          b.subgraph(), h.pad_before, w.pad_after, h.pad_after, w.pad_before, extra(h), extra(w),
          h.size, w.size, h.stride, w.stride, 1, 1, 1, layer.input.dim(3), layer.channels,
          limit.min, limit.max, b.value(io.first), weights, bias, b.value(io.second), 0);
    };
  }

  Definition fully_connected() const {
    check_layer(0, 2);
    return [*this, io = ends(true), limit = activation()](SubgraphBuilder& b) {
      const Value& input = context_.in();
      const Value& filter = context_.in(1);
      const int32_t channels = filter.dim(0);
      const uint32_t weights = b.weights(node_.inputs[1], filter.shape, 0);
      const uint32_t bias = b.bias(node_.input(2), input, filter, channels);
      // XNNPACK keeps the leading axes, where the op may flatten them.
      uint32_t rows = b.value(io.first);
      Shape shape = context_.out().shape;
      shape.back() = filter.dim(1);
      if (shape != input.shape) {
        rows = b.temporary(input, shape);
        check(xnn_define_static_reshape(b.subgraph(), shape.size(), dimensions_of(shape).data(),
                                        b.value(io.first), rows, 0),
              "reshape");
      }
      return xnn_define_fully_connected(b.subgraph(), limit.min, limit.max, rows, weights, bias,
                                        b.value(io.second), 0);
    };
  }

  Definition pooling() const {
    const Geometry g = pooling_geometry(node_, context_.in().shape);
    const Window h = g.height;
    const Window w = g.width;
    const bool takes_max = node_.op == Op::MAX_POOL_2D;
    const auto io = ends(takes_max);
    if (!takes_max && g.is_global() && node_.activation() == Activation::NONE)
      return global_average();
    require(h.size > 1 || w.size > 1, "it has no 1x1 pooling");
    require(h.stride <= h.size && w.stride <= w.size, "the stride is larger than the window");
    return [=, limit = activation()](SubgraphBuilder& b) {
      const auto define = [&](auto function, auto... dilation) {
        return function(b.subgraph(), h.pad_before, w.pad_after, h.pad_after, w.pad_before, h.size,
                        w.size, h.stride, w.stride, dilation..., limit.min, limit.max,
                        b.value(io.first), b.value(io.second), 0);
      };
      return takes_max ? define(xnn_define_max_pooling_2d, 1, 1)
                       : define(xnn_define_average_pooling_2d);
    };
  }

  Definition mean() const {
    require_spatial_mean(context_);
    return global_average();
  }

  Definition global_average() const {
    const uint32_t flags = context_.out().rank() == 4 ? XNN_FLAG_KEEP_DIMS : 0;
    return [io = ends(false), flags](SubgraphBuilder& b) {
      constexpr std::array<size_t, 2> kHeightAndWidth = {1, 2};
      return xnn_define_static_reduce(b.subgraph(), xnn_reduce_mean, kHeightAndWidth.size(),
                                      kHeightAndWidth.data(), b.value(io.first), b.value(io.second),
                                      flags);
    };
  }

  Definition binary(xnn_binary_operator kind) const {
    const bool has_8bit_kernel =
        kind == xnn_binary_add || kind == xnn_binary_subtract || kind == xnn_binary_multiply;
    const auto io = ends(has_8bit_kernel);
    const TensorId second = ends(has_8bit_kernel, 1).first;
    if (context_.out().is_quantized()) {
      const double a = context_.in(0).scale() / context_.out().scale();
      const double b = context_.in(1).scale() / context_.out().scale();
      if (node_.op == Op::MUL) {
        require_ratio(a * context_.in(1).scale(), 0x1p-16, "the product's scale");
      } else {
        for (const double ratio : {a, b}) require_ratio(ratio, 0x1p-10, "an input's scale");
      }
    }
    return [=, limit = activation()](SubgraphBuilder& b) {
      const xnn_binary_params range{limit.min, limit.max};
      return xnn_define_binary(b.subgraph(), kind, &range, b.value(io.first), b.value(second),
                               b.value(io.second), 0);
    };
  }

  // `define` is called with the subgraph, the input, the output and flags.
  template <typename Define>
  Definition unary(Define define, bool quantized_too = false) const {
    require(context_.in().rank() > 0, "its input is a scalar");
    return [define, io = ends(quantized_too)](SubgraphBuilder& b) {
      return define(b.subgraph(), b.value(io.first), b.value(io.second), 0);
    };
  }

  Definition elementwise(xnn_unary_operator kind, xnn_unary_params params = {},
                         bool quantized_too = false) const {
    return unary([=](xnn_subgraph_t subgraph,
                     auto... ids) { return xnn_define_unary(subgraph, kind, &params, ids...); },
                 quantized_too);
  }

  Definition leaky_relu() const {
    const float slope = context_.options<fb::LeakyReluOptions>().alpha();
    require(std::isfinite(slope), "the slope is not finite");
    return elementwise(xnn_unary_leaky_relu, {.leaky_relu = {slope}});
  }

  Definition clamp(Clamp limit) const {
    return elementwise(xnn_unary_clamp, {.clamp = {limit.min, limit.max}});
  }

  Definition conversion() const {
    require(
        (context_.in().type == DataType::kFloat32) != (context_.out().type == DataType::kFloat32),
        "it converts only to and from float");
    return elementwise(xnn_unary_convert, {}, true);
  }

  Definition pad() const {
    require(node_.input(2) == kAbsent, "it pads only with zeros");
    std::array<std::vector<size_t>, 2> sides;
    const Shape amounts = context_.shape_operand(1);
    for (size_t i = 0; i < amounts.size(); ++i) sides[i % 2].push_back(amounts[i]);
    return moving([=](xnn_subgraph_t subgraph, auto... ids) {
      return xnn_define_static_constant_pad(subgraph, sides[0].data(), sides[1].data(), 0, ids...);
    });
  }

  Definition reshape() const {
    return moving(
        [dims = dimensions_of(context_.out().shape)](xnn_subgraph_t subgraph, auto... ids) {
          return xnn_define_static_reshape(subgraph, dims.size(), dims.data(), ids...);
        });
  }

  Definition resize() const {
    const Shape& shape = context_.out().shape;
    const ResizeAxis mode = ResizeAxis::of(node_, context_.in().shape, shape, 1);
    require(!mode.align_corners || !mode.half_pixel_centers, "both of its modes are set");
    const uint32_t flags = mode.align_corners        ? XNN_FLAG_ALIGN_CORNERS
                           : mode.half_pixel_centers ? 0
                                                     : XNN_FLAG_TENSORFLOW_LEGACY_MODE;
    return moving([=](xnn_subgraph_t subgraph, uint32_t input, uint32_t output, uint32_t) {
      return xnn_define_static_resize_bilinear_2d(subgraph, shape[1], shape[2], input, output,
                                                  flags);
    });
  }

  Definition depth_to_space() const {
    const int32_t block = context_.options<fb::DepthToSpaceOptions>().block();
    require(block > 1, "the block size is 1");
    return unary([=](xnn_subgraph_t subgraph, auto... ids) {
      return xnn_define_depth_to_space_2d(subgraph, block, ids...);
    });
  }

  // An op that leaves the quantization as it is.
  template <typename Define>
  Definition moving(Define define) const {
    require(!context_.in().is_quantized() ||
                context_.in().quantization->same_grid(*context_.out().quantization),
            "its input and output are quantized differently");
    return unary(define, true);
  }

  const GraphView& graph_;
  const OpContext& context_;
  const Node& node_;
};

}  // namespace

Definition plan_node(const GraphView& graph, NodeId node) { return Planner(graph, node).plan(); }

}  // namespace pare::xnnpack
