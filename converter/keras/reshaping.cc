// Layers that only move values, or add zeros.
#include <algorithm>

#include "converter/building/resizing.h"
#include "converter/keras/call.h"

namespace pare::keras {
namespace {

Results lower_reshape(const Call& c) {
  const Wire x = c.input();
  const Ints target = c["target_shape"].integers();
  Wire given = int_scalar(x, 1);
  for (const int32_t size : target) given = size < 0 ? given : given * size;
  std::vector<Operand> sizes = {size_along(x, 0)};
  for (const int32_t size : target)
    sizes.push_back(size < 0 ? Operand(binary(Op::FLOOR_DIV, size_across(x, 1, x.rank()), given))
                             : Operand(size));
  return reshape_to_sizes(x, sizes);
}

Results lower_flatten(const Call& c) {
  const Wire x = c.input().rank() > 1 ? c.channels_last(c.input()) : c.input();
  c.ignore("data_format");
  return reshape_to_sizes(x, {size_along(x, 0), size_across(x, 1, x.rank())});
}

Results lower_permute(const Call& c) {
  Ints order = c["dims"].integers();
  order.insert(order.begin(), 0);
  return transpose(c.input(), order);
}

Results lower_repeat_vector(const Call& c) {
  const Wire x = expand_dims(c.input(), 1);
  return emit(Op::TILE, {x, ints(x, {1, c["n"].integer(), 1})});
}

// A before and an after for each spatial axis.
Ints margins_of(const Call& c, std::string_view name) {
  const Ints margins = c.per_axis(name, 2 * c.spatial_axes(), 0);
  require(std::ranges::min(margins) >= 0 && c.input().rank() == c.spatial_axes() + 2,
          "it needs an input of {} axes, and no negative margin", c.spatial_axes() + 2);
  return margins;
}

Results lower_padding(const Call& c) {
  Ints amounts = margins_of(c, "padding");
  amounts.insert(amounts.begin(), 2, 0);
  amounts.insert(amounts.end(), 2, 0);
  return c.in_own_format(pad(c.channels_last(c.input()), amounts));
}

Results lower_cropping(const Call& c) {
  const Ints margins = margins_of(c, "cropping");
  Wire y = c.channels_last(c.input());
  for (size_t i = 0; i < margins.size(); i += 2)
    y = slice(y, static_cast<int>(i / 2 + 1), margins[i],
              margins[i + 1] > 0 ? -margins[i + 1] : INT32_MAX);
  return c.in_own_format(y);
}

Results lower_upsampling(const Call& c) {
  const Ints factors = c.per_axis("size", c.spatial_axes(), 2);
  Wire y = c.channels_last(c.input());
  if (factors.size() == 2) {
    const Wire size = pack({size_along(y, 1) * factors[0], size_along(y, 2) * factors[1]}, 0);
    return c.in_own_format(resize(y, size, c.text("interpolation", "nearest"), false));
  }
  for (int i = 0; i < std::ssize(factors); ++i) y = repeated(y, i + 1, factors[i]);
  return c.in_own_format(y);
}

}  // namespace

std::vector<Kind> reshaping_layers() {
  return {
      {"Reshape", lower_reshape},
      {"Flatten", lower_flatten},
      {"Permute", lower_permute},
      {"RepeatVector", lower_repeat_vector},
      {"ZeroPadding1D ZeroPadding2D ZeroPadding3D", lower_padding},
      {"Cropping1D Cropping2D Cropping3D", lower_cropping},
      {"UpSampling1D UpSampling2D UpSampling3D", lower_upsampling},
  };
}

}  // namespace pare::keras
