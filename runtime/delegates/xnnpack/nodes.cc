#include "runtime/delegates/xnnpack/nodes.h"

#include <cmath>
#include <set>

#include "runtime/delegates/xnnpack/operands.h"
#include "runtime/ops/arithmetic.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/transposed_and_3d.h"
#include "runtime/ops/unary.h"

namespace pare::xnnpack {
namespace {

class Planner : Operands {
 public:
  using Operands::Operands;

  Definition plan() const {
    // Each gets a value in XNNPACK's graph, also one that the op never reads.
    for (const TensorId id : node_.inputs) {
      if (id == kAbsent || graph_.is_constant(id)) continue;
      const Value& operand = graph_.value(id);
      if (operand.type != DataType::kFloat32 &&
          (!operand.is_quantized() || operand.quantization->per_channel()))
        fail("it lacks this op for {}", name_of(operand.type));
    }
    if (const std::optional<Clamp> bounds = rectifier_bounds(node_.op)) return clamp(*bounds);
    switch (node_.op) {
      case Op::CONV_2D:
      case Op::DEPTHWISE_CONV_2D:
      case Op::TRANSPOSE_CONV:
      case Op::FULLY_CONNECTED:
        return plan_layer(graph_, id_);
      case Op::BATCH_MATMUL:
        return batched_product();
      case Op::AVERAGE_POOL_2D:
      case Op::MAX_POOL_2D:
        return pooling();
      case Op::MEAN:
      case Op::SUM:
        return reduction();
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
        return elementwise(xnn_unary_hardswish, {}, true);
      case Op::LOGISTIC:
        return elementwise(xnn_unary_sigmoid, {}, true);
      case Op::TANH:
        return elementwise(xnn_unary_tanh, {}, true);
      case Op::GELU:
        require(!context_.options<fb::GeluOptions>().approximate(), "it has only the exact GELU");
        return elementwise(xnn_unary_gelu, {}, true);
      case Op::RSQRT:
        return elementwise(xnn_unary_reciprocal_square_root);
      case Op::NEG:
        return elementwise(xnn_unary_negate);
      case Op::SQUARE:
        return elementwise(xnn_unary_square);
      case Op::SQRT:
        return elementwise(xnn_unary_square_root);
      case Op::SOFTMAX:
        return softmax();
      case Op::ELU:
        return elementwise(xnn_unary_elu, {.elu = {.alpha = 1}});
      case Op::LEAKY_RELU:
        return leaky_relu();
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
      case Op::TRANSPOSE:
        return transpose();
      case Op::RESIZE_BILINEAR:
        return resize();
      case Op::DEPTH_TO_SPACE:
        return depth_to_space();
      default:
        require(node_.op == Op::CUSTOM && node_.custom_name == kMediaPipeTransposedConvolution,
                "it has no such op");
        return plan_layer(graph_, id_);
    }
  }

 private:
  // For ops that XNNPACK has only in float, which 8-bit tensors then pass through. `define` is
  // called with the subgraph, the inputs and the output.
  template <size_t kInputs = 1, typename Define>
  Definition in_float(Define define) const {
    for (size_t i = 0; i < kInputs; ++i) ends(true, i);
    return [define, &node = node_](SubgraphBuilder& b) {
      std::array<uint32_t, kInputs> inputs{};
      for (size_t i = 0; i < kInputs; ++i) inputs[i] = b.real_value(node.inputs[i]);
      const uint32_t result = b.real_result(node.outputs[0]);
      const xnn_status status = define(b.subgraph(), inputs, result);
      return status == xnn_status_success ? b.store_real(result, node.outputs[0]) : status;
    };
  }

  Definition batched_product() const {
    const auto& options = context_.options<fb::BatchMatMulOptions>();
    require(!options.transpose_a(), "it cannot transpose the first operand");
    require(
        context_.in(0).type == context_.in(1).type && !context_.in(1).quantization->per_channel(),
        "it lacks this op for hybrid and per-channel weights");
    const uint32_t flags = options.transpose_b() ? XNN_FLAG_TRANSPOSE_B : 0;
    return in_float<2>([=](xnn_subgraph_t subgraph, const auto& inputs, uint32_t output) {
      return xnn_define_batch_matrix_multiply(subgraph, inputs[0], inputs[1], output, flags);
    });
  }

  Definition softmax() const {
    require(context_.options<fb::SoftmaxOptions>().beta() == 1, "beta is not 1");
    return in_float([](xnn_subgraph_t subgraph, const auto& inputs, uint32_t output) {
      return xnn_define_softmax(subgraph, inputs[0], output, 0);
    });
  }

  Definition pooling() const {
    const Geometry g = pooling_geometry(node_, context_.in().shape);
    const Window h = g.height;
    const Window w = g.width;
    const bool takes_max = node_.op == Op::MAX_POOL_2D;
    const auto io = ends(true);
    if (!takes_max && g.is_global() && node_.activation() == Activation::NONE)
      return reduction_over({1, 2});
    require(h.size > 1 || w.size > 1, "it has no 1x1 pooling");
    require(h.stride <= h.size && w.stride <= w.size, "the stride is larger than the window");
    const Clamp limit = activation();
    if (takes_max) {
      return [=](SubgraphBuilder& b) {
        return xnn_define_max_pooling_2d(b.subgraph(), h.pad_before, w.pad_after, h.pad_after,
                                         w.pad_before, h.size, w.size, h.stride, w.stride, 1, 1,
                                         limit.min, limit.max, b.value(io.first),
                                         b.value(io.second), 0);
      };
    }
    return in_float([=](xnn_subgraph_t subgraph, const auto& inputs, uint32_t output) {
      return xnn_define_average_pooling_2d(subgraph, h.pad_before, w.pad_after, h.pad_after,
                                           w.pad_before, h.size, w.size, h.stride, w.stride,
                                           limit.min, limit.max, inputs[0], output, 0);
    });
  }

  Definition reduction() const {
    require(context_.in().rank() > 0, "its input is a scalar");
    std::set<size_t> axes;
    for (const int64_t axis : context_.ints(1))
      axes.insert(normalize_axis(axis, context_.in().rank()));
    require(!axes.empty(), "it reduces no axis");
    return reduction_over({axes.begin(), axes.end()});
  }

  Definition reduction_over(const std::vector<size_t>& axes) const {
    const xnn_reduce_operator kind = node_.op == Op::SUM ? xnn_reduce_sum : xnn_reduce_mean;
    const uint32_t flags = context_.out().rank() == context_.in().rank() ? XNN_FLAG_KEEP_DIMS : 0;
    return in_float([=](xnn_subgraph_t subgraph, const auto& inputs, uint32_t output) {
      return xnn_define_static_reduce(subgraph, kind, axes.size(), axes.data(), inputs[0], output,
                                      flags);
    });
  }

  Definition binary(xnn_binary_operator kind) const {
    const bool has_8bit_kernel =
        kind == xnn_binary_add || kind == xnn_binary_subtract || kind == xnn_binary_multiply;
    if (kind == xnn_binary_squared_difference) {
      return in_float<2>([=](xnn_subgraph_t subgraph, const auto& inputs, uint32_t output) {
        return xnn_define_binary(subgraph, kind, nullptr, inputs[0], inputs[1], output, 0);
      });
    }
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

  Definition transpose() const {
    std::vector<size_t> axes;
    for (const int64_t axis : context_.ints(1))
      axes.push_back(normalize_axis(axis, context_.in().rank()));
    return moving([axes](xnn_subgraph_t subgraph, auto... ids) {
      return xnn_define_static_transpose(subgraph, axes.size(), axes.data(), ids...);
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
};

}  // namespace

Definition plan_node(const GraphView& graph, NodeId node) { return Planner(graph, node).plan(); }

}  // namespace pare::xnnpack
