#pragma once

#include "converter/lowering/call.h"

// The attributes that convolutions and pooling share.
namespace pare {

// TFLite has channels last. These transposes cancel between layers, once rewrites have run.
inline Wire to_channels_last(const Call& c, Wire x) {
  return c.channels_first() ? move_axis(x, 1, -1) : x;
}
inline Wire from_channels_last(const Call& c, Wire y) {
  return c.channels_first() ? move_axis(y, -1, 1) : y;
}

// The entries for the spatial axes, of a list that has one for every axis. An empty list means
// ones.
Ints spatial_part(const Call& c, const Ints& per_axis, int spatial_axes);

struct SpatialPadding {
  Padding mode;
  // For EXPLICIT padding, which is VALID after this much: before and after each axis, channels
  // last.
  Ints amounts;

  static SpatialPadding of(const Call& c, int spatial_axes);
};

}  // namespace pare
