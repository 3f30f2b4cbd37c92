// Convolutions over one, two or three axes.
#include <algorithm>

#include "converter/keras/call.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

// Causal padding puts all of it before the sequence.
Wire with_causal_padding(const Call& c, Wire x, Wire filter) {
  if (!c["padding"].is("causal")) return x;
  const int32_t reach =
      to_dimension(int64_t{c.per_axis("dilation_rate", 1, 1)[0]} * (filter.dim(0) - 1));
  return pad(x, {0, 0, reach, 0, 0, 0});
}

Results lower_convolution(const Call& c) {
  return c.in_own_format(
      biased_and_activated(c, convolved(c, c.channels_last(c.real()), c.weight("kernel"))));
}

Results lower_transposed(const Call& c) {
  return c.in_own_format(biased_and_activated(
      c, convolved_transposed(c, c.channels_last(c.real()), c.weight("kernel"))));
}

Results lower_depthwise(const Call& c) {
  const Wire filter = c.weight("depthwise_kernel");
  Wire y = convolve_depthwise(with_causal_padding(c, c.channels_last(c.real()), filter), filter,
                              sliding_of(c, c.spatial_axes()));
  if (const Wire pointwise = c.weight("pointwise_kernel")) {
    const Ints ones(c.spatial_axes(), 1);
    y = convolve(y, pointwise, {Padding::VALID, ones, ones});
  }
  return c.in_own_format(biased_and_activated(c, y));
}

// Each output position has a filter of its own: the kernel is [positions, patch, filters].
Results lower_locally_connected(const Call& c) {
  require(c.integer("implementation", 1) == 1 && !c.channels_first() && c["padding"].is("valid"),
          "only its first implementation converts, with the channels last. {}", kExportRemedy);
  const int axes = c.spatial_axes();
  const Ints sizes = c.per_axis("kernel_size", axes, 1);
  const Ints strides = c.per_axis("strides", axes, 1);
  Wire patches = c.real();
  require(patches.rank() == axes + 2, "its input has the shape {}", to_string(patches.shape()));
  for (int axis = axes; axis > 0; --axis) {
    const Wire starts =
        iota(binary(Op::FLOOR_DIV, size_along(patches, axis) - sizes[axis - 1], strides[axis - 1]) +
             1) *
        strides[axis - 1];
    patches =
        gather(patches, expand_dims(starts, 1) + iota(int_scalar(patches, sizes[axis - 1])), axis);
  }
  if (axes == 2) patches = move_axis(patches, 3, 2);
  const Wire kernel = c.weight("kernel");
  const Wire y = matmul(reshape(patches, {-1, kernel.dim(0), 1, kernel.dim(1)}), kernel);
  std::vector<Operand> shape = sizes_of(patches, 0, axes + 1);
  shape.emplace_back(kernel.dim(2));
  return biased_and_activated(c, reshape_to_sizes(y, shape));
}

Slots depthwise_slots(const Layer& layer) {
  return {{"depthwise_kernel"},
          {"pointwise_kernel", layer.class_name.starts_with("Separable")},
          {"bias", has_bias(layer)}};
}

}  // namespace

Sliding sliding_of(const Call& c, int axes) {
  const std::string padding = lowercase(c.text("padding", "valid"));
  require(is_one_of(padding, "valid same causal"), "its padding '{}' is unknown", padding);
  return {padding == "same" ? Padding::SAME : Padding::VALID, c.per_axis("strides", axes, 1),
          c.per_axis("dilation_rate", axes, 1)};
}

Wire convolved(const Call& c, Wire x, Wire filter) {
  return convolve(with_causal_padding(c, x, filter), filter, sliding_of(c, x.rank() - 2));
}

Wire convolved_transposed(const Call& c, Wire x, Wire filter) {
  const int axes = x.rank() - 2;
  const Sliding sliding = sliding_of(c, axes);
  const bool has_extra = !c["output_padding"].is_null();
  const Ints extra = c.per_axis("output_padding", axes, 0);
  Wires shape = {size_along(x, 0)};
  for (int i = 0; i < axes; ++i) {
    const int32_t stride = sliding.strides[i];
    const int32_t reach = to_dimension(int64_t{filter.dim(i) - 1} * sliding.dilations[i] + 1);
    // What the last input step adds to the length.
    double last = sliding.padding == Padding::VALID ? std::max(reach, stride) : stride;
    if (has_extra)
      last = static_cast<double>(sliding.padding == Padding::VALID ? reach : reach % 2) + extra[i];
    shape.push_back((size_along(x, i + 1) - 1) * stride + last);
  }
  shape.push_back(size_along(filter, -2));
  return convolve_transposed(x, filter, pack(shape, 0), sliding);
}

std::vector<Kind> convolution_layers() {
  return {
      {"Conv1D Conv2D Conv3D", lower_convolution, Mask::kOwn, kernel_and_bias},
      {"Conv1DTranspose Conv2DTranspose Conv3DTranspose", lower_transposed, Mask::kOwn,
       kernel_and_bias},
      {"DepthwiseConv1D DepthwiseConv2D SeparableConv1D SeparableConv2D", lower_depthwise,
       Mask::kOwn, depthwise_slots},
      {"LocallyConnected1D LocallyConnected2D", lower_locally_connected, Mask::kOwn,
       kernel_and_bias},
  };
}

}  // namespace pare::keras
