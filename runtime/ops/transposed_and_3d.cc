// Transposed and 3-D convolutions, as one loop over three spatial axes.
#include "runtime/ops/transposed_and_3d.h"

#include "runtime/ops/registry.h"
#include "runtime/ops/strided_loop.h"

namespace pare {
namespace {

using Windows = std::array<Window, 3>;

// Calls visit(input position, output position, tap) for each tap of a 3-D convolution that lies
// inside the input. Positions count pixels within one sample.
template <typename Visit>
void for_each_tap(const Windows& windows, const Visit& visit, size_t axis = 0, int64_t in = 0,
                  int64_t out = 0, int64_t tap = 0) {
  if (axis == windows.size()) return visit(in, out, tap);
  const Window& w = windows[axis];
  for (int32_t o = 0; o < w.output; ++o) {
    for (int32_t k = w.first_tap(o), end = w.end_tap(o); k < end; ++k) {
      for_each_tap(windows, visit, axis + 1, in * w.input + w.position(o, k), out * w.output + o,
                   tap * w.size + k);
    }
  }
}

// The distances in the filter between taps, between output channels and between input channels.
struct FilterLayout {
  int64_t tap;
  int64_t out;
  int64_t in;
};

Kernel spatial_kernel(const OpContext& context, const LayerOperands& layer, const Windows& windows,
                      FilterLayout filter, bool transposed) {
  const int64_t batch = layer.input.dim(0);
  const int64_t depth = layer.input.dim(-1);
  const int64_t in_size = element_count(layer.input.shape, 1, layer.input.rank());
  const int64_t out_size = element_count(context.out().shape, 1, context.out().rank());
  const int32_t channels = layer.channels;
  const auto scratch = std::make_shared<AlignedBytes>(out_size * kSumBytes);
  return layer_kernel(
      context, layer,
      [=]<typename Math, typename T>(const Math& math, const T* x, const T* w, T* y) {
        auto* sums = reinterpret_cast<typename Math::Sum*>(scratch->data());
        for (int64_t n = 0; n < batch; ++n, x += in_size, y += out_size) {
          std::fill_n(sums, out_size, 0);
          for_each_tap(windows, [&](int64_t wide, int64_t narrow, int64_t tap) {
            const T* pixel = x + (transposed ? narrow : wide) * depth;
            auto* sum = sums + (transposed ? wide : narrow) * channels;
            for (int64_t c = 0; c < channels; ++c) {
              const T* weights = w + tap * filter.tap + c * filter.out;
              if (filter.in == 1) {
                sum[c] += math.dot(pixel, weights, depth);
              } else {
                for (int64_t i = 0; i < depth; ++i)
                  sum[c] += math.product(pixel[i], weights[i * filter.in]);
              }
            }
          });
          for (int64_t i = 0; i < out_size; ++i) {
            y[i] = math.finish(sums[i], static_cast<int32_t>(i % channels));
          }
        }
      });
}

void infer_transposed(const OpContext& context) {
  const auto [layer, g, input_operand, bias_operand] = TransposedConvolution::of(context);
  layer.validate(context.out());
  if (!are_compatible(g.output_shape(), layer.input.shape)) {
    fail("an input of shape {} does not fit the output shape and the filter, which need {}",
         to_string(layer.input.shape), to_string(g.output_shape()));
  }
  context.set_output(layer.input.type, {std::max(g.batch, layer.input.dim(0)), g.height.input,
                                        g.width.input, g.in_channels});
}

Kernel prepare_transposed(const OpContext& context) {
  const TransposedConvolution op = TransposedConvolution::of(context);
  const Geometry& g = op.geometry;
  const Strides strides = strides_of(op.layer.weights.shape);
  return spatial_kernel(context, op.layer, {Window{}, g.height, g.width},
                        {strides[2], strides[0], 1}, true);
}

// CONV_3D's filter is [d, h, w, in, out], and CONV_3D_TRANSPOSE's is [d, h, w, out, in].
struct Convolution3D {
  bool transposed;
  LayerOperands layer;
  // The tensor on the side of the convolution that the windows slide over.
  Shape wide;
  Windows windows;

  static Convolution3D of(const OpContext& context) {
    const bool transposed = context.node->op == Op::CONV_3D_TRANSPOSE;
    const Value& input = context.in(transposed ? 2 : 0);
    const Shape& filter = context.in(1).shape;
    const Shape wide = transposed ? context.shape_operand(0) : input.shape;
    require(wide.size() == 5 && filter.size() == 5 && input.rank() == 5 && is_static(filter),
            "its input, filter and output must have rank 5");
    const auto& o = context.options<fb::Conv3DOptions>();
    return {transposed,
            {input, context.in(1), context.optional_in(transposed ? 3 : 2),
             filter[transposed ? 3 : 4], -1},
            wide,
            {Window::of(o.padding(), wide[1], filter[0], o.stride_d(), o.dilation_d()),
             Window::of(o.padding(), wide[2], filter[1], o.stride_h(), o.dilation_h()),
             Window::of(o.padding(), wide[3], filter[2], o.stride_w(), o.dilation_w())}};
  }
};

void infer_3d(const OpContext& context) {
  auto [transposed, layer, wide, windows] = Convolution3D::of(context);
  require_type(layer.weights, DataType::kFloat32, "the filter");
  layer.validate(context.out());
  wide[4] = merge_dimensions(wide[4], layer.weights.dim(3));
  const Shape narrow = {wide[0], windows[0].output, windows[1].output, windows[2].output,
                        layer.weights.dim(4)};
  require(!transposed || are_compatible(narrow, layer.input.shape),
          "its input does not fit the output shape and the filter");
  context.set_output(DataType::kFloat32, transposed ? wide : narrow);
}

Kernel prepare_3d(const OpContext& context) {
  const Convolution3D op = Convolution3D::of(context);
  const Strides strides = strides_of(op.layer.weights.shape);
  const FilterLayout filter = op.transposed ? FilterLayout{strides[2], strides[3], 1}
                                            : FilterLayout{strides[2], 1, strides[3]};
  return spatial_kernel(context, op.layer, op.windows, filter, op.transposed);
}

TransposedConvolution media_pipe_form(const OpContext& context) {
  const Value& input = context.in(0);
  const Value& weights = context.in(1);
  require_rank(input, 4, "the input");
  require_rank(weights, 4, "the filter");
  // The options are a C struct: padding (1 is SAME, 2 is VALID), then the strides across and down.
  std::array<int32_t, 3> fields{};
  const Buffer& bytes = context.node->custom_options;
  require(bytes.size() >= sizeof fields, "its options are too short");
  std::memcpy(fields.data(), bytes.data(), sizeof fields);
  const Padding padding = fields[0] == 1 ? Padding::SAME : Padding::VALID;
  const auto grow = [&](int axis, int64_t stride) {
    if (input.dim(axis) == kDynamic) return kDynamic;
    const int64_t size = input.dim(axis) * stride;
    return to_dimension(padding == Padding::SAME ? size : size - stride + weights.dim(axis));
  };
  const Shape output = {input.dim(0), grow(1, fields[2]), grow(2, fields[1]), weights.dim(0)};
  const Options options = Options::make(fb::CreateTransposeConvOptions, padding, fields[1],
                                        fields[2], Activation::NONE, 0);
  return {{input, weights, context.optional_in(2), weights.dim(0), 0},
          transposed_geometry(options.as<fb::TransposeConvOptions>(), output, weights.shape),
          0,
          2};
}

}  // namespace

TransposedConvolution TransposedConvolution::of(const OpContext& context) {
  if (context.node->op == Op::CUSTOM) return media_pipe_form(context);
  const Value& weights = context.in(1);
  return {{context.in(2), weights, context.optional_in(3), weights.dim(0), 0},
          transposed_geometry(context.options<fb::TransposeConvOptions>(), context.shape_operand(0),
                              weights.shape),
          2,
          3};
}

std::vector<OpDef> transposed_and_3d_ops() {
  return {
      {Op::TRANSPOSE_CONV, infer_transposed, prepare_transposed, operands(0)},
      {Op::CUSTOM, infer_transposed, prepare_transposed, 0, kMediaPipeTransposedConvolution},
      {Op::CONV_3D, infer_3d, prepare_3d},
      {Op::CONV_3D_TRANSPOSE, infer_3d, prepare_3d, operands(0)},
  };
}

}  // namespace pare
