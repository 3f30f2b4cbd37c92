#include "graph/targets/stock/skipping_windows.h"

#include "graph/convolution_options.h"
#include "graph/ops.h"

namespace pare {

Wire with_explicit_padding(Wire result) {
  std::optional<ConvolutionOptions> options = ConvolutionOptions::of(result);
  if (!options || options->padding != Padding::SAME) return {};
  Wire x = result.in(0);
  const Wire filter = result.in(1);
  const bool is_pointwise = filter.dim(1) == 1 && filter.dim(2) == 1;
  if (is_pointwise || filter.dim(1) == kDynamic || filter.dim(2) == kDynamic) return {};

  const auto reach = [&](int axis) {
    return (filter.dim(axis) - 1) * options->dilations[axis - 1] + 1;
  };
  const auto may_skip_end = [&](int axis) {
    const int32_t stride = options->strides[axis - 1];
    // What is left of the input where the last window starts.
    const int32_t left = x.dim(axis) == kDynamic ? stride : (x.dim(axis) - 1) % stride + 1;
    return reach(axis) < left;
  };
  if (!may_skip_end(1) && !may_skip_end(2)) return {};

  const Wire zero = int_scalar(x, 0);
  Wires amounts = {zero, zero};
  std::vector<Operand> sizes = {size_along(x, 0)};
  for (const int axis : {1, 2}) {
    const Wire size = size_along(x, axis);
    const Wire left = binary(Op::FLOOR_MOD, size - 1, options->strides[axis - 1]) + 1;
    const Wire total = reach(axis) == 1 ? zero : maximum(reach(axis) - left, 0);
    const Wire before = binary(Op::FLOOR_DIV, total, 2);
    amounts.insert(amounts.end(), {before, total - before});
    sizes.emplace_back(size + total);
  }
  amounts.insert(amounts.end(), {zero, zero});
  sizes.emplace_back(size_along(x, 3));
  const Wire table = reshape(pack(amounts, 0), {4, 2});
  x = table.is_constant() ? pad(x, ints_of(table))
                          : reshape_to_sizes(emit(Op::PAD, {x, table}), sizes);
  options->padding = Padding::VALID;
  return reemit(result, {x, filter, result.in(2)}, options->to_options());
}

Wire with_stride_within_output(Wire result) {
  if (result.producer()->op != Op::TRANSPOSE_CONV) return {};
  const auto& o = result.options<fb::TransposeConvOptions>();
  const auto within = [&](int32_t stride, int axis) {
    return result.dim(axis) > 0 ? std::min(stride, result.dim(axis)) : stride;
  };
  const int32_t height = within(o.stride_h(), 1);
  const int32_t width = within(o.stride_w(), 2);
  if (height == o.stride_h() && width == o.stride_w()) return {};
  return reemit(result, result.operands(),
                Options::make(fb::CreateTransposeConvOptions, o.padding(), width, height,
                              o.activation(), o.bias_type()));
}

}  // namespace pare
