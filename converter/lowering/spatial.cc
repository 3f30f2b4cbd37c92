#include "converter/lowering/spatial.h"

#include <algorithm>

namespace pare {

Ints spatial_part(const Call& c, const Ints& per_axis, int spatial_axes) {
  if (per_axis.empty()) return Ints(spatial_axes, 1);
  require(std::ssize(per_axis) == spatial_axes + 2 && per_axis[0] == 1 &&
              (c.channels_first() ? per_axis[1] : per_axis.back()) == 1,
          "its window must leave the batch and the channels alone");
  require(std::ranges::min(per_axis) > 0,
          "its window sizes, strides and dilations must be positive");
  const auto first = per_axis.begin() + (c.channels_first() ? 2 : 1);
  return {first, first + spatial_axes};
}

SpatialPadding SpatialPadding::of(const Call& c, int spatial_axes) {
  const std::string mode = c.attr.text("padding");
  require(is_one_of(mode, "SAME VALID EXPLICIT"), "its padding '{}' is unknown", mode);
  SpatialPadding padding{mode == "SAME" ? Padding::SAME : Padding::VALID,
                         c.attr.integers("explicit_paddings")};
  if (mode != "EXPLICIT") padding.amounts.clear();
  padding.amounts.resize(2 * static_cast<size_t>(spatial_axes + 2));
  if (c.channels_first())
    std::rotate(padding.amounts.begin() + 2, padding.amounts.begin() + 4, padding.amounts.end());
  return padding;
}

}  // namespace pare
