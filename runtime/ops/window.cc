#include "runtime/ops/window.h"

namespace pare {
namespace {

void require_4d(const Shape& shape, std::string_view what) {
  if (shape.size() != 4) fail("{} must have rank 4, but its shape is {}", what, to_string(shape));
}

template <typename Table>
Geometry slide(const Table& options, const Shape& input, const Shape& filter) {
  return {
      input[0],
      Window::of(options.padding(), input[1], filter[1], options.stride_h(), options.dilation_h()),
      Window::of(options.padding(), input[2], filter[2], options.stride_w(), options.dilation_w())};
}

}  // namespace

Window Window::of(Padding padding, int32_t input, int32_t size, int32_t stride, int32_t dilation) {
  require(size > 0 && stride > 0 && dilation > 0,
          "window size {}, stride {} and dilation {} must all be positive", size, stride, dilation);
  require(padding == Padding::SAME || padding == Padding::VALID, "its padding mode is unknown");
  Window window{input, kDynamic, size, stride, dilation};
  const int64_t span = to_dimension(int64_t{size - 1} * dilation + 1);
  if (input == kDynamic) return window;
  const int64_t starts = padding == Padding::SAME ? input : input - span + 1;
  require(starts + stride > 0, "a window of {} does not fit an input of {}", span, input);
  window.output = to_dimension((starts + stride - 1) / stride);
  const int64_t total = std::max<int64_t>((window.output - 1) * int64_t{stride} + span - input, 0);
  if (padding == Padding::SAME) {
    window.pad_before = to_dimension(total / 2);
    window.pad_after = to_dimension(total - total / 2);
  }
  return window;
}

Geometry convolution_geometry(const Node& node, const Shape& input, const Shape& filter) {
  require_4d(input, "the input");
  require_4d(filter, "the filter");
  require(element_count(filter) > 0, "the filter's shape must be known and not empty");
  const bool depthwise = node.op == Op::DEPTHWISE_CONV_2D;
  Geometry g = depthwise ? slide(node.options.as<fb::DepthwiseOptions>(), input, filter)
                         : slide(node.options.as<fb::Conv2DOptions>(), input, filter);
  g.in_channels = input[3] == kDynamic ? filter[3] : input[3];
  g.out_channels = depthwise ? filter[3] : filter[0];
  g.groups = depthwise ? g.in_channels : g.in_channels / filter[3];
  if (g.groups == 0 || g.out_channels % g.groups != 0 ||
      (depthwise ? filter[0] != 1 : g.in_channels % filter[3] != 0)) {
    fail("a filter of shape {} does not fit an input of shape {}", to_string(filter),
         to_string(input));
  }
  return g;
}

Geometry transposed_geometry(const fb::TransposeConvOptions& options, const Shape& output,
                             const Shape& filter) {
  require_4d(output, "the output");
  require_4d(filter, "the filter");
  return {output[0],
          Window::of(options.padding(), output[1], filter[1], options.stride_h(), 1),
          Window::of(options.padding(), output[2], filter[2], options.stride_w(), 1),
          merge_dimensions(output[3], filter[0]),
          filter[3],
          1};
}

Geometry pooling_geometry(const Node& node, const Shape& input) {
  require_4d(input, "the input");
  const auto& options = node.options.as<fb::PoolOptions>();
  return {input[0],
          Window::of(options.padding(), input[1], options.filter_h(), options.stride_h(), 1),
          Window::of(options.padding(), input[2], options.filter_w(), options.stride_w(), 1),
          input[3],
          input[3],
          input[3]};
}

}  // namespace pare
