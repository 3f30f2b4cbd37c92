// SPACE_TO_BATCH_ND, a VALID convolution and BATCH_TO_SPACE_ND become one dilated convolution. In
// one dimension there are reshapes around the convolution too.
#include "converter/passes/passes.h"
#include "graph/convolution_options.h"
#include "graph/free_first_size.h"

namespace pare {
namespace {

// The axis, 1 or 2, by which `image` is `sequence` with a size of 1 added.
std::optional<int> added_axis(Wire sequence, Wire image) {
  for (const int axis : {1, 2}) {
    Shape shape = sequence.shape();
    shape.insert(shape.begin() + axis, 1);
    if (shape == image.shape()) return axis;
  }
  return std::nullopt;
}

}  // namespace

Wire fuse_dilation(Wire result) {
  if (!result.is(Op::BATCH_TO_SPACE_ND) || !result.in(0).has_one_use()) return {};
  const bool is_1d = result.rank() == 3;
  if (is_1d && !result.in(0).is(Op::RESHAPE)) return {};
  const Wire convolved = is_1d ? result.in(0).in(0) : result.in(0);
  std::optional<ConvolutionOptions> options = ConvolutionOptions::of(convolved);
  constexpr std::array<int32_t, 2> kOnes = {1, 1};
  if (!options || !convolved.has_one_use() || options->padding != Padding::VALID ||
      options->strides != kOnes || options->dilations != kOnes)
    return {};
  if (is_1d && !convolved.in(0).is(Op::RESHAPE)) return {};
  const Wire batched = is_1d ? convolved.in(0).in(0) : convolved.in(0);
  if (!batched.is(Op::SPACE_TO_BATCH_ND) || batched.rank() != result.rank() ||
      !batched.in(2).is_constant() || !result.in(2).is_constant())
    return {};
  Ints block = ints_of(batched.in(1));
  Ints padding = ints_of(batched.in(2));
  const Ints crops = ints_of(result.in(2));
  if (block != ints_of(result.in(1)) || std::ssize(block) != result.rank() - 2) return {};

  // What is cropped from the output need not be padded onto the input.
  for (size_t i = 0; i < padding.size(); ++i) {
    padding[i] -= crops[i];
    if (padding[i] < 0) return {};
  }
  Wire x = batched.in(0);
  std::optional<int> unit_axis;
  if (is_1d) {
    unit_axis = added_axis(batched, convolved.in(0));
    if (!unit_axis || convolved.dim(*unit_axis) != 1 || !added_axis(result.in(0), convolved))
      return {};
    Shape image = x.shape();
    image.insert(image.begin() + *unit_axis, 1);
    x = is_static(image) ? reshape_with_free_first_size(x, image) : expand_dims(x, *unit_axis);
    block.insert(block.begin() + *unit_axis - 1, 1);
    padding.insert(padding.begin() + 2 * (*unit_axis - ptrdiff_t{1}), 2, 0);
  }
  options->dilations = {block[0], block[1]};
  x = pad(x, {0, 0, padding[0], padding[1], padding[2], padding[3], 0, 0});
  const Wire y = reemit(convolved, {x, convolved.in(1), convolved.in(2)}, options->to_options());
  if (!is_1d) return y;
  return is_static(result.shape()) ? reshape_with_free_first_size(y, result.shape())
                                   : squeeze(y, *unit_axis);
}

}  // namespace pare
