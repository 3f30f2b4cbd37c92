#include <algorithm>

#include "converter/building/windows.h"
#include "converter/lowering/spatial.h"

namespace pare {
namespace {

Sliding sliding_of(const Call& c, int axes) {
  return {SpatialPadding::of(c, axes).mode, spatial_part(c, c.attr.integers("strides"), axes),
          spatial_part(c, c.attr.integers("dilations"), axes)};
}

Wire padded_image(const Call& c, Wire input) {
  return pad(to_channels_last(c, input), SpatialPadding::of(c, 2).amounts);
}

void require_filter(Wire filter, int rank) {
  require(filter.rank() == rank && element_count(filter.shape()) > 0,
          "its filter must have rank {} and a known shape", rank);
}

Wire lower_conv2d(const Call& c, Wire input, Wire filter) {
  return from_channels_last(c, convolve(padded_image(c, input), filter, sliding_of(c, 2)));
}

Lowered lower_depthwise(const Call& c) {
  return from_channels_last(c, convolve_depthwise(padded_image(c, c[0]), c[1], sliding_of(c, 2)));
}

Lowered lower_conv3d(const Call& c) {
  return from_channels_last(c, convolve(to_channels_last(c, c[0]), c[1], sliding_of(c, 3)));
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
  const Ints margins = SpatialPadding::of(c, 2).amounts;
  const Wire x = to_channels_last(c, c[2]);
  Wire shape = transposed_shape(c, x, filter);
  if (std::ranges::max(margins) > 0)
    shape = shape + ints(x, {0, to_dimension(int64_t{margins[2]} + margins[3]),
                             to_dimension(int64_t{margins[4]} + margins[5]), 0});
  Wire y = convolve_transposed(x, filter, shape, sliding_of(c, 2));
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
  return from_channels_last(
      c, convolve_transposed(x, c[1], transposed_shape(c, x, c[1]), sliding_of(c, 3)));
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
