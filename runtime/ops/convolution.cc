// 2-D convolutions: plain, grouped and depthwise.
#include "runtime/ops/registry.h"
#include "runtime/ops/weighted_layer.h"
#include "runtime/ops/window.h"

namespace pare {
namespace {

Geometry geometry_of(const OpContext& context) {
  return convolution_geometry(*context.node, context.in(0).shape, context.in(1).shape);
}

LayerOperands operands_of(const OpContext& context) {
  return {context.in(0), context.in(1), context.optional_in(2), geometry_of(context).out_channels,
          context.node->op == Op::DEPTHWISE_CONV_2D ? 3 : 0};
}

void infer_convolution(const OpContext& context) {
  operands_of(context).validate(context.out());
  context.set_output(context.in().type, geometry_of(context).output_shape());
}

// Sums each output pixel over the taps inside the image. add_tap(sums, pixel, tap) adds one of them
// to the sums of all output channels.
template <typename Math, typename T, typename AddTap>
void convolve(const Geometry& g, const Math& math, const T* x, T* y, void* scratch,
              const AddTap& add_tap) {
  auto* sums = static_cast<typename Math::Sum*>(scratch);
  for (int64_t n = 0; n < g.batch; ++n) {
    for (int32_t oy = 0; oy < g.height.output; ++oy) {
      for (int32_t ox = 0; ox < g.width.output; ++ox) {
        std::fill_n(sums, g.out_channels, 0);
        for (int32_t ky = g.height.first_tap(oy), y_end = g.height.end_tap(oy); ky < y_end; ++ky) {
          const int64_t row = (n * g.height.input + g.height.position(oy, ky)) * g.width.input;
          for (int32_t kx = g.width.first_tap(ox), x_end = g.width.end_tap(ox); kx < x_end; ++kx) {
            add_tap(sums, x + (row + g.width.position(ox, kx)) * g.in_channels,
                    int64_t{ky} * g.width.size + kx);
          }
        }
        for (int32_t c = 0; c < g.out_channels; ++c) *y++ = math.finish(sums[c], c);
      }
    }
  }
}

Kernel prepare_convolution(const OpContext& context) {
  const Geometry g = geometry_of(context);
  const bool depthwise = context.node->op == Op::DEPTHWISE_CONV_2D;
  const auto sums = std::make_shared<AlignedBytes>(g.out_channels * kSumBytes);
  const int64_t taps = int64_t{g.height.size} * g.width.size;
  const int64_t group_in = g.in_channels / g.groups;
  const int64_t group_out = g.out_channels / g.groups;
  return layer_kernel(
      context, operands_of(context),
      [=]<typename T>(const auto& math, const T* x, const T* w, T* y) {
        convolve(g, math, x, y, sums->data(), [&](auto* sum, const T* pixel, int64_t tap) {
          const int64_t channels = g.out_channels;
          if (depthwise && group_out == 1) {
            for (int64_t c = 0; c < channels; ++c)
              sum[c] += math.product(pixel[c], w[tap * channels + c]);
            return;
          }
          for (int64_t group = 0, c = 0; group < g.groups; ++group) {
            for (int64_t i = 0; i < group_out; ++i, ++c) {
              const T* weights = w + (depthwise ? tap * channels + c : (c * taps + tap) * group_in);
              sum[c] += math.dot(pixel + group * group_in, weights, group_in);
            }
          }
        });
      });
}

}  // namespace

std::vector<OpDef> convolution_ops() {
  return {
      {Op::CONV_2D, infer_convolution, prepare_convolution},
      {Op::DEPTHWISE_CONV_2D, infer_convolution, prepare_convolution},
  };
}

}  // namespace pare
