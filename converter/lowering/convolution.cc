#include <algorithm>

#include "converter/lowering/spatial.h"

namespace pare {
namespace {

struct Sliding {
  SpatialPadding padding;
  Ints strides;
  Ints dilations;

  static Sliding of(const Call& c, int axes) {
    return {SpatialPadding::of(c, axes), spatial_part(c, c.attr.integers("strides"), axes),
            spatial_part(c, c.attr.integers("dilations"), axes)};
  }
  Options options_3d() const {
    return Options::make(fb::CreateConv3DOptions, padding.mode, strides[0], strides[2], strides[1],
                         Activation::NONE, dilations[0], dilations[2], dilations[1]);
  }
};

// Stock LiteRT runs no convolution without a bias.
Wire zero_bias(Wire near, int32_t channels) {
  return constant(near, Array::filled(DataType::kFloat32, {channels}, 0));
}

void require_filter(Wire filter, int rank) {
  require(filter.rank() == rank && element_count(filter.shape()) > 0,
          "its filter must have rank {} and a known shape", rank);
}

// The filter is [h, w, in, out].
Wire lower_conv2d(const Call& c, Wire input, Wire filter) {
  const Sliding s = Sliding::of(c, 2);
  require_filter(filter, 4);
  const Wire x = pad(to_channels_last(c, input), s.padding.amounts);
  return from_channels_last(
      c, emit(Op::CONV_2D, {x, transpose(filter, {3, 0, 1, 2}), zero_bias(x, filter.dim(3))},
              Options::make(fb::CreateConv2DOptions, s.padding.mode, s.strides[1], s.strides[0],
                            Activation::NONE, s.dilations[1], s.dilations[0], 0)));
}

Lowered lower_depthwise(const Call& c) {
  const Sliding s = Sliding::of(c, 2);
  const Wire filter = c[1];
  require_filter(filter, 4);
  const Wire x = pad(to_channels_last(c, c[0]), s.padding.amounts);
  const int32_t channels = merge_dimensions(x.dim(-1), filter.dim(2)) * filter.dim(3);
  return from_channels_last(
      c, emit(Op::DEPTHWISE_CONV_2D,
              {x, reshape(filter, {1, filter.dim(0), filter.dim(1), channels}),
               zero_bias(x, channels)},
              Options::make(fb::CreateDepthwiseOptions, s.padding.mode, s.strides[1], s.strides[0],
                            filter.dim(3), Activation::NONE, s.dilations[1], s.dilations[0])));
}

Lowered lower_conv3d(const Call& c) {
  require_filter(c[1], 5);
  return from_channels_last(c, emit(Op::CONV_3D, {to_channels_last(c, c[0]), c[1], Wire()},
                                    Sliding::of(c, 3).options_3d()));
}

// Puts zeros between a filter's taps.
Wire dilate(Wire filter, int axis, int32_t rate) {
  if (rate == 1) return filter;
  Shape shape = filter.shape();
  const int32_t taps = shape[axis];
  const Wire rows = reshape(filter, {to_dimension(element_count(shape, 0, axis + 1)), 1, -1});
  shape[axis] = to_dimension(int64_t{taps} * rate);
  return slice(reshape(pad(rows, {0, 0, 0, rate - 1, 0, 0}), shape), axis, 0,
               shape[axis] - rate + 1);
}

// The shape of a transposed convolution's result, channels last. The graph often computes its batch
// and gives the rest as constants.
Wire transposed_shape(const Call& c, Wire x, Wire filter) {
  const Wire sizes = c.index(0);
  if (sizes.dim(0) == x.rank() - 2)
    return concat({reshape(size_along(x, 0), {1}), sizes, ints(x, {filter.dim(-2)})}, 0);
  Ints order = sequence(x.rank());
  if (c.channels_first()) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return c.channels_first() ? gather(sizes, ints(x, order)) : sizes;
}

// The filter is [h, w, out, in], named for the convolution that this undoes.
Wire transposed_convolution(const Call& c, Wire filter) {
  const Sliding s = Sliding::of(c, 2);
  const Ints& margins = s.padding.amounts;
  const Wire x = to_channels_last(c, c[2]);
  Wire shape = transposed_shape(c, x, filter);
  if (std::ranges::max(margins) > 0)
    shape = shape + ints(x, {0, to_dimension(int64_t{margins[2]} + margins[3]),
                             to_dimension(int64_t{margins[4]} + margins[5]), 0});
  const Wire weights =
      transpose(dilate(dilate(filter, 0, s.dilations[0]), 1, s.dilations[1]), {2, 0, 1, 3});
  Wire y = emit(Op::TRANSPOSE_CONV, {shape, weights, x},
                Options::make(fb::CreateTransposeConvOptions, s.padding.mode, s.strides[1],
                              s.strides[0], Activation::NONE, 0));
  for (int axis = 1; axis <= 2; ++axis) {
    const int32_t after = margins[2 * static_cast<size_t>(axis) + 1];
    y = slice(y, axis, margins[2 * static_cast<size_t>(axis)], after > 0 ? -after : INT32_MAX);
  }
  return from_channels_last(c, y);
}

Lowered lower_transposed(const Call& c) {
  require_filter(c[1], 4);
  return transposed_convolution(c, c[1]);
}

// As a plain transposed convolution whose filter is zero between channels.
Lowered lower_transposed_depthwise(const Call& c) {
  const Wire filter = c[1];
  require_filter(filter, 4);
  const int32_t channels = filter.dim(2);
  const Wire range = iota(int_scalar(filter, channels));
  const Wire same_channel = cast(
      equal(reshape(range, {channels, 1, 1}), reshape(range, {channels, 1})), DataType::kFloat32);
  const Wire spread = reshape(filter, {-1, channels, 1, filter.dim(3)}) * same_channel;
  return transposed_convolution(c, reshape(spread, {filter.dim(0), filter.dim(1), channels, -1}));
}

Lowered lower_transposed_3d(const Call& c) {
  require_filter(c[1], 5);
  const Wire x = to_channels_last(c, c[2]);
  return from_channels_last(c, emit(Op::CONV_3D_TRANSPOSE, {transposed_shape(c, x, c[1]), c[1], x},
                                    Sliding::of(c, 3).options_3d()));
}

Lowered lower_with_mirror_padding(const Call& c) {
  const bool resizes = c.op() == "FusedResizeAndPadConv2D";
  Wire x = c[0];
  if (resizes)
    x = emit(Op::RESIZE_BILINEAR, {x, c.index(1)},
             Options::make(fb::CreateResizeBilinearOptions, 0, 0,
                           c.attr.flag("resize_align_corners"), false));
  x = emit(Op::MIRROR_PAD, {x, c.index(resizes ? 2 : 1)},
           Options::make(fb::CreateMirrorPadOptions, c.attr.text("mode") == "SYMMETRIC"));
  return lower_conv2d(c, x, c[resizes ? 3 : 2]);
}

}  // namespace

std::vector<Rule> convolution_rules() {
  return {
      {"Conv2D", [](const Call& c) -> Lowered { return lower_conv2d(c, c[0], c[1]); }},
      {"DepthwiseConv2dNative", lower_depthwise},
      {"Conv3D", lower_conv3d},
      {"Conv2DBackpropInput", lower_transposed},
      {"DepthwiseConv2dNativeBackpropInput", lower_transposed_depthwise},
      {"Conv3DBackpropInputV2", lower_transposed_3d},
      {"FusedPadConv2D FusedResizeAndPadConv2D", lower_with_mirror_padding},
  };
}

}  // namespace pare
