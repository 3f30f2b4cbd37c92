// Convolutions and dense layers, in float, in 8 bits and hybrid.
#include <cmath>

#include "runtime/delegates/xnnpack/operands.h"
#include "runtime/ops/block_weights.h"
#include "runtime/ops/transposed_and_3d.h"

namespace pare::xnnpack {
namespace {

void require_usual_blocks(const BlockWeights& blocks) {
  constexpr int32_t kBlockUnit = 32;
  require(blocks.block % kBlockUnit == 0, "its blocks are no multiple of {} weights", kBlockUnit);
  // A float32 scale near the greatest float would round to infinity.
  const auto is_usual = [](float scale) {
    return scale > 0 && std::isnormal(scale) && std::isfinite(2 * scale);
  };
  require(std::ranges::all_of(blocks.scales.to_vector<float>(), is_usual),
          "a block's scale is out of its range");
}

class LayerPlanner : Operands {
 public:
  using Operands::Operands;

  Definition convolution() const {
    const WeightForm form = weight_form(0, 2);
    return [*this, form, io = ends(true), limit = activation(),
            g = convolution_geometry(node_, context_.in().shape, context_.in(1).shape)](
               SubgraphBuilder& b) {
      const bool depthwise = node_.op == Op::DEPTHWISE_CONV_2D;
      const uint32_t image = image_operand(b, io.first, form);
      const uint32_t weights = b.weights(node_.inputs[1], depthwise ? 3 : 0, form);
      const uint32_t bias = bias_operand(b, 2, g.out_channels);
      const auto define = [&](auto function, auto... channels) {
        const Window& h = g.height;
        const Window& w = g.width;
        return function(b.subgraph(), h.pad_before, w.pad_after, h.pad_after, w.pad_before, h.size,
                        w.size, h.stride, w.stride, h.dilation, w.dilation, channels..., limit.min,
                        limit.max, image, weights, bias, b.value(io.second), 0);
      };
      return depthwise ? define(xnn_define_depthwise_convolution_2d, g.out_channels / g.groups,
                                g.in_channels)
                       : define(xnn_define_convolution_2d, g.groups, g.in_channels / g.groups,
                                g.out_channels / g.groups);
    };
  }

  Definition transposed_convolution() const {
    const TransposedConvolution op = TransposedConvolution::of(context_);
    const WeightForm form = weight_form(op.input_operand, op.bias_operand);
    // XNNPACK subtracts an offset within the stride from the output's size, and overruns a buffer.
    require(context_.out().dim(1) >= op.geometry.height.stride &&
                context_.out().dim(2) >= op.geometry.width.stride,
            "the output is smaller than the stride");
    // Output positions beyond those that the last window reaches.
    const auto extra = [](const Window& w) {
      return w.input + w.pad_before + w.pad_after - (w.output - 1) * w.stride - w.size;
    };
    return [*this, op, form, extra, io = ends(true, op.input_operand),
            limit = activation()](SubgraphBuilder& b) {
      const Window& h = op.geometry.height;
      const Window& w = op.geometry.width;
      const LayerOperands& layer = op.layer;
      const uint32_t image = image_operand(b, io.first, form);
      const uint32_t weights = b.weights(node_.inputs[1], 0, form);
      const uint32_t bias = bias_operand(b, op.bias_operand, layer.channels);
      return xnn_define_deconvolution_2d(
          b.subgraph(), h.pad_before, w.pad_after, h.pad_after, w.pad_before, extra(h), extra(w),
          h.size, w.size, h.stride, w.stride, 1, 1, 1, layer.input.dim(3), layer.channels,
          limit.min, limit.max, image, weights, bias, b.value(io.second), 0);
    };
  }

  Definition fully_connected() const {
    const WeightForm form = weight_form(0, 2);
    if (form == WeightForm::kBlocks && spare_rows() > 0) return padded_blocks();
    return [*this, form, io = ends(true), limit = activation()](SubgraphBuilder& b) {
      const Value& input = context_.in();
      const Value& filter = context_.in(1);
      // XNNPACK keeps the leading axes, where the op may flatten them.
      Shape shape = context_.out().shape;
      shape.back() = filter.dim(1);
      uint32_t rows = b.value(io.first);
      if (shape != input.shape) rows = b.reshaped(rows, input, shape);
      if (form != WeightForm::kAsStored) rows = b.rounded(rows, shape, 1);
      const uint32_t weights = b.weights(node_.inputs[1], 0, form);
      const uint32_t bias = bias_operand(b, 2, filter.dim(0));
      return xnn_define_fully_connected(b.subgraph(), limit.min, limit.max, rows, weights, bias,
                                        b.value(io.second), 0);
    };
  }

 private:
  // XNNPACK's widest kernel for blocks takes 14 rows at a time, but has grids for only 10 more than
  // the input has. It would overwrite the last row's results if there were too few left for it.
  int32_t spare_rows() const {
    constexpr int64_t kRowsAtOnce = 14;
    constexpr int64_t kFewest = kRowsAtOnce - XNN_EXTRA_QUANTIZATION_PARAMS;
    const int64_t rows = context_.in().size() / context_.in(1).dim(1);
    const int64_t left = rows % kRowsAtOnce;
    return static_cast<int32_t>(rows > 1 && left > 0 ? std::max<int64_t>(kFewest - left, 0) : 0);
  }

  // A dense layer with weights in blocks, on an input that has the spare rows too.
  Definition padded_blocks() const {
    return [*this, io = ends(true), limit = activation()](SubgraphBuilder& b) {
      const Value& input = context_.in();
      const int32_t channels = context_.in(1).dim(0);
      const int32_t depth = context_.in(1).dim(1);
      const int32_t rows = to_dimension(input.size() / depth);
      const int32_t all_rows = to_dimension(int64_t{rows} + spare_rows());
      const std::vector<size_t> origin = {0, 0};
      const uint32_t padded = b.temporary(input, {all_rows, depth});
      check(xnn_define_static_constant_pad(
                b.subgraph(), origin.data(), dimensions_of({spare_rows(), 0}).data(), 0,
                b.reshaped(b.value(io.first), input, {rows, depth}), padded, 0),
            "pad");
      const uint32_t rounded = b.rounded(padded, {all_rows, depth}, 1);
      const uint32_t weights = b.weights(node_.inputs[1], 0, WeightForm::kBlocks);
      const uint32_t bias = bias_operand(b, 2, channels);
      const uint32_t products = b.temporary(input, {all_rows, channels});
      check(xnn_define_fully_connected(b.subgraph(), limit.min, limit.max, rounded, weights, bias,
                                       products, 0),
            "define a layer");
      const uint32_t wanted = b.temporary(input, {rows, channels});
      check(xnn_define_static_slice(b.subgraph(), origin.size(), origin.data(),
                                    dimensions_of({rows, channels}).data(), products, wanted, 0),
            "slice");
      const Shape& shape = context_.out().shape;
      return xnn_define_static_reshape(b.subgraph(), shape.size(), dimensions_of(shape).data(),
                                       wanted, b.value(io.second), 0);
    };
  }

  uint32_t image_operand(SubgraphBuilder& b, TensorId tensor, WeightForm form) const {
    constexpr size_t kAxesOfImage = 3;
    return form == WeightForm::kBytes
               ? b.rounded(b.value(tensor), graph_.value(tensor).shape, kAxesOfImage)
               : b.value(tensor);
  }

  uint32_t bias_operand(SubgraphBuilder& b, size_t operand, int32_t channels) const {
    return b.bias(id_, node_.input(operand), channels, context_.in(1).quantization->scales.size());
  }

  // Fails unless XNNPACK can take the weights and the bias.
  WeightForm weight_form(size_t input_operand, size_t bias_operand) const {
    const Value& input = context_.in(input_operand);
    const Value& weights = context_.in(1);
    require(graph_.is_constant(node_.inputs[1]) && (node_.input(bias_operand) == kAbsent ||
                                                    graph_.is_constant(node_.input(bias_operand))),
            "the weights or the bias are not constant");
    require(weights.size() > 0, "it has no weights");
    if (weights.type == DataType::kFloat32) return WeightForm::kAsStored;
    if (const auto blocks = BlockWeights::of(context_)) {
      require_usual_blocks(*blocks);
      return WeightForm::kBlocks;
    }
    const Quantization& q = *weights.quantization;
    const bool is_hybrid = weights.type != input.type;
    require(is_hybrid || weights.type == DataType::kInt8 ? q.zero_point() == 0 : !q.per_channel(),
            "the weights' quantization is unusual");
    for (const float scale : q.scales) {
      require(std::isnormal(scale), "a scale is too small");
      if (!is_hybrid)
        require_ratio(input.scale() * scale / context_.out().scale(), 0x1p-32,
                      "the requantization factor");
    }
    if (!is_hybrid) return WeightForm::kAsStored;
    // It has no hybrid kernel for these, and leaves their input unrounded.
    if (node_.op == Op::DEPTHWISE_CONV_2D) return WeightForm::kFloat;
    // It rounds the input asymmetrically whatever the file asks for, as it does in stock.
    const bool has_half_bytes = node_.op == Op::FULLY_CONNECTED && weights.dim(1) % 2 == 0 &&
                                graph_.subgraph().tensors[node_.inputs[1]].type == DataType::kInt4;
    return has_half_bytes ? WeightForm::kHalfBytes : WeightForm::kBytes;
  }
};

}  // namespace

Definition plan_layer(const GraphView& graph, NodeId node) {
  const LayerPlanner planner(graph, node);
  switch (graph.context(node).node->op) {
    case Op::CONV_2D:
    case Op::DEPTHWISE_CONV_2D:
      return planner.convolution();
    case Op::FULLY_CONNECTED:
      return planner.fully_connected();
    default:
      return planner.transposed_convolution();
  }
}

}  // namespace pare::xnnpack
