#include "converter/building/windows.h"

#include <algorithm>

namespace pare {
namespace {

// Fails unless all agree on the number of spatial axes, and gives that.
int spatial_axes(Wire x, Wire filter, const Sliding& sliding) {
  const int axes = static_cast<int>(sliding.strides.size());
  require(axes >= 1 && axes <= 3 && x.rank() == axes + 2 && std::ssize(sliding.dilations) == axes,
          "it works on {} spatial axes, and its input has the shape {}", axes,
          to_string(x.shape()));
  require(filter.rank() == x.rank() && element_count(filter.shape()) > 0,
          "its filter must have rank {} and a known shape", x.rank());
  require(std::ranges::min(sliding.strides) > 0 && std::ranges::min(sliding.dilations) > 0,
          "its strides and dilations must be positive");
  return axes;
}

// A sequence is an image of one row.
Sliding along_row(const Sliding& s) { return {s.padding, {1, s.strides[0]}, {1, s.dilations[0]}}; }

Options options_3d(const Sliding& s) {
  return Options::make(fb::CreateConv3DOptions, s.padding, s.strides[0], s.strides[2], s.strides[1],
                       Activation::NONE, s.dilations[0], s.dilations[2], s.dilations[1]);
}

// Stock LiteRT runs no convolution without a bias.
Wire zero_bias(Wire near, int32_t channels) {
  return constant(near, Array::filled(DataType::kFloat32, {channels}, 0));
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

Wire convolve_3d(Wire x, Wire filter, const Sliding& sliding) {
  const int32_t groups = x.dim(-1) == kDynamic ? 1 : std::max(x.dim(-1) / filter.dim(3), 1);
  const Wires inputs = split(x, 4, groups);
  const Wires filters = split(filter, 4, groups);
  Wires results;
  for (int32_t i = 0; i < groups; ++i)
    results.push_back(emit(Op::CONV_3D, {inputs[i], filters[i], Wire()}, options_3d(sliding)));
  return concat(results, 4);
}

Wire pool_2d(Op op, Wire x, Padding padding, const Ints& sizes, const Ints& strides) {
  if (sizes == Ints{1, 1})
    return slice(slice(x, 1, 0, INT32_MAX, strides[0]), 2, 0, INT32_MAX, strides[1]);
  return emit(op, {x},
              Options::make(fb::CreatePoolOptions, padding, strides[1], strides[0], sizes[1],
                            sizes[0], Activation::NONE));
}

// Pools each plane, and then across planes. Averages stay right at the edges, since a window's
// count is the product of its counts along each axis.
Wire pool_3d(Op op, Wire x, Padding padding, const Ints& sizes, const Ints& strides) {
  const Wire batch = size_along(x, 0);
  const Wire planes =
      pool_2d(op, reshape_to_sizes(x, {-1, size_along(x, 2), size_along(x, 3), size_along(x, 4)}),
              padding, {sizes[1], sizes[2]}, {strides[1], strides[2]});
  const Wire height = size_along(planes, 1);
  const Wire width = size_along(planes, 2);
  const Wire y = pool_2d(
      op, reshape_to_sizes(planes, {batch, size_along(x, 1), height * width, size_along(x, 4)}),
      padding, {sizes[0], 1}, {strides[0], 1});
  return reshape_to_sizes(y, {batch, size_along(y, 1), height, width, size_along(x, 4)});
}

}  // namespace

Wire convolve(Wire x, Wire filter, const Sliding& s) {
  const int axes = spatial_axes(x, filter, s);
  if (axes == 1)
    return squeeze(convolve(expand_dims(x, 1), expand_dims(filter, 0), along_row(s)), 1);
  if (axes == 3) return convolve_3d(x, filter, s);
  if (const int32_t channels = x.dim(3); channels > 1 && filter.dim(2) == 1)
    return convolve_depthwise(x, reshape(filter, {filter.dim(0), filter.dim(1), channels, -1}), s);
  return emit(Op::CONV_2D, {x, transpose(filter, {3, 0, 1, 2}), zero_bias(x, filter.dim(3))},
              Options::make(fb::CreateConv2DOptions, s.padding, s.strides[1], s.strides[0],
                            Activation::NONE, s.dilations[1], s.dilations[0], 0));
}

Wire convolve_depthwise(Wire x, Wire filter, const Sliding& s) {
  if (spatial_axes(x, filter, s) == 1)
    return squeeze(convolve_depthwise(expand_dims(x, 1), expand_dims(filter, 0), along_row(s)), 1);
  const int32_t channels = merge_dimensions(x.dim(-1), filter.dim(2)) * filter.dim(3);
  return emit(
      Op::DEPTHWISE_CONV_2D,
      {x, reshape(filter, {1, filter.dim(0), filter.dim(1), channels}), zero_bias(x, channels)},
      Options::make(fb::CreateDepthwiseOptions, s.padding, s.strides[1], s.strides[0],
                    filter.dim(3), Activation::NONE, s.dilations[1], s.dilations[0]));
}

Wire convolve_transposed(Wire x, Wire filter, Wire shape, const Sliding& s) {
  const int axes = spatial_axes(x, filter, s);
  if (axes == 1) {
    const Wire row = concat({slice(shape, 0, 0, 1), ints(x, {1}), slice(shape, 0, 1)}, 0);
    return squeeze(
        convolve_transposed(expand_dims(x, 1), expand_dims(filter, 0), row, along_row(s)), 1);
  }
  if (axes == 3) return emit(Op::CONV_3D_TRANSPOSE, {shape, filter, x}, options_3d(s));
  const Wire weights =
      transpose(dilate(dilate(filter, 0, s.dilations[0]), 1, s.dilations[1]), {2, 0, 1, 3});
  return emit(Op::TRANSPOSE_CONV, {shape, weights, x},
              Options::make(fb::CreateTransposeConvOptions, s.padding, s.strides[1], s.strides[0],
                            Activation::NONE, 0));
}

Wire pool(Op op, Wire x, Padding padding, const Ints& sizes, const Ints& strides) {
  const int axes = static_cast<int>(sizes.size());
  require(axes >= 1 && axes <= 3 && x.rank() == axes + 2 && std::ssize(strides) == axes,
          "it works on {} spatial axes, and its input has the shape {}", axes,
          to_string(x.shape()));
  if (axes == 1)
    return squeeze(pool_2d(op, expand_dims(x, 1), padding, {1, sizes[0]}, {1, strides[0]}), 1);
  return (axes == 2 ? pool_2d : pool_3d)(op, x, padding, sizes, strides);
}

}  // namespace pare
