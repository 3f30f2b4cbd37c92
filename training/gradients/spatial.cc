// Pooling, bilinear resizing and transposed convolution.
#include "runtime/ops/resize.h"
#include "runtime/ops/transposed_and_3d.h"
#include "training/gradients/gradient.h"
#include "training/kernels.h"
#include "training/layer.h"
#include "training/taps.h"

namespace pare {
namespace {

// Calls visit(output offset, offsets of the window's pixels) for each output pixel.
template <typename Visit>
void for_each_window(const Geometry& g, const Visit& visit) {
  std::vector<int64_t> pixels;
  const int64_t outputs = int64_t{g.batch} * g.height.output * g.width.output;
  for (int64_t output = 0; output < outputs; ++output) {
    pixels.clear();
    for_each_tap(g, output,
                 [&](int64_t pixel, int32_t) { pixels.push_back(pixel * g.in_channels); });
    visit(output * g.in_channels, pixels);
  }
}

void add_scaled(float factor, const float* from, float* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] += factor * from[i];
}

Backward average_pool(const OpContext& context) {
  return [g = pooling_geometry(*context.node, context.in().shape)](const Gradients& gradients) {
    for_each_window(g, [&](int64_t output, const std::vector<int64_t>& pixels) {
      for (const int64_t pixel : pixels) {
        add_scaled(1 / static_cast<float>(pixels.size()), gradients.outputs[0] + output,
                   gradients.inputs[0] + pixel, g.in_channels);
      }
    });
  };
}

// The first of equal maxima gets the gradient.
Backward max_pool(const OpContext& context) {
  const Geometry g = pooling_geometry(*context.node, context.in().shape);
  return [g, &context](const Gradients& gradients) {
    const float* x = context.in().as<float>();
    for_each_window(g, [&](int64_t output, const std::vector<int64_t>& pixels) {
      for (int64_t c = 0; c < g.in_channels && !pixels.empty(); ++c) {
        const int64_t best = std::ranges::max(pixels, {}, [&](int64_t at) { return x[at + c]; });
        gradients.inputs[0][best + c] += gradients.outputs[0][output + c];
      }
    });
  };
}

Backward resize_bilinear(const OpContext& context) {
  const Shape& shape = context.in().shape;
  const auto taps = [&](int axis) {
    return ResizeAxis::of(*context.node, shape, context.out().shape, axis).linear_taps();
  };
  return [shape, rows = taps(1), columns = taps(2)](const Gradients& gradients) {
    const float* dy = gradients.outputs[0];
    for (int64_t image = 0; image < shape[0]; ++image) {
      const auto add = [&](int64_t y, int64_t x, float weight) {
        add_scaled(weight, dy,
                   gradients.inputs[0] + ((image * shape[1] + y) * shape[2] + x) * shape[3],
                   shape[3]);
      };
      for (const ResizeAxis::Tap& row : rows) {
        for (const ResizeAxis::Tap& column : columns) {
          add(row.lower, column.lower, (1 - row.weight) * (1 - column.weight));
          add(row.lower, column.upper, (1 - row.weight) * column.weight);
          add(row.upper, column.lower, row.weight * (1 - column.weight));
          add(row.upper, column.upper, row.weight * column.weight);
          dy += shape[3];
        }
      }
    }
  };
}

// Its own weights are not trained. The input's gradient is the convolution that the op undoes.
Backward transposed_convolution(const OpContext& context) {
  const TransposedConvolution op = TransposedConvolution::of(context);
  const Value& filter = op.layer.weights;
  require(filter.data != nullptr && filter.type == DataType::kFloat32,
          "it has a gradient only with constant float32 weights");
  const PatchLayer undone{Op::CONV_2D, op.geometry};
  // The filter is [the op's outputs, taps, its inputs], and patches are [taps, its outputs].
  const int64_t channels = undone.group_channels();
  const int64_t taps = undone.fan_in() / channels;
  Matrix weights(undone.fan_in(), undone.outputs());
  for (int64_t i = 0; i < weights.rows; ++i) {
    std::copy_n(filter.as<float>() + i * weights.columns, weights.columns,
                weights.row(i % taps * channels + i / taps));
  }
  return [=, operand = op.input_operand](const Gradients& gradients) {
    if (gradients.inputs[operand] == nullptr) return;
    add_product(undone.patches(gradients.outputs[0]).view(), weights.view(),
                gradients.inputs[operand], weights.columns);
  };
}

}  // namespace

std::vector<GradientRule> spatial_gradients() {
  return {
      {Op::AVERAGE_POOL_2D, average_pool},
      {Op::MAX_POOL_2D, max_pool},
      {Op::RESIZE_BILINEAR, resize_bilinear},
      {Op::TRANSPOSE_CONV, transposed_convolution},
  };
}

}  // namespace pare
