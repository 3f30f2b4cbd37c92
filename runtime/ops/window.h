#pragma once

#include <algorithm>

#include "runtime/model/model.h"

namespace pare {

// A sliding window along one spatial axis. Sizes that depend on a dynamic input are kDynamic.
struct Window {
  int32_t input = 1;
  int32_t output = 1;
  int32_t size = 1;
  int32_t stride = 1;
  int32_t dilation = 1;
  int32_t pad_before = 0;
  int32_t pad_after = 0;

  static Window of(Padding padding, int32_t input, int32_t size, int32_t stride, int32_t dilation);

  // The input position of a tap, which may lie in the padding.
  int64_t position(int32_t out, int32_t tap) const {
    return int64_t{out} * stride + int64_t{tap} * dilation - pad_before;
  }
  // The taps of output `out` that lie inside the input are those from the first up to the end.
  int32_t first_tap(int32_t out) const { return taps_before(out, 0); }
  int32_t end_tap(int32_t out) const { return taps_before(out, input); }
  bool covers_input() const { return output == 1 && end_tap(0) - first_tap(0) == input; }

 private:
  int32_t taps_before(int32_t out, int64_t bound) const {
    const int64_t room = bound - position(out, 0);
    return static_cast<int32_t>(std::clamp<int64_t>((room + dilation - 1) / dilation, 0, size));
  }
};

// The geometry of a 2-D convolution or pooling over NHWC tensors.
struct Geometry {
  int32_t batch;
  Window height;
  Window width;
  int32_t in_channels;
  int32_t out_channels;
  // Each group of output channels reads one group of input channels. Depthwise has in_channels.
  int32_t groups;

  bool is_global() const { return height.covers_input() && width.covers_input(); }
  Shape output_shape() const { return {batch, height.output, width.output, out_channels}; }
};

// For CONV_2D, whose filter is [out, h, w, in / groups], and DEPTHWISE_CONV_2D: [1, h, w, out].
Geometry convolution_geometry(const Node& node, const Shape& input, const Shape& filter);
// The geometry of the convolution that a TRANSPOSE_CONV undoes: its input is that op's output.
Geometry transposed_geometry(const fb::TransposeConvOptions& options, const Shape& output,
                             const Shape& filter);
Geometry pooling_geometry(const Node& node, const Shape& input);

}  // namespace pare
