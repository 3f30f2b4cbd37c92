#pragma once

#include <vector>

#include "runtime/base/array.h"

namespace pare {

// Random changes to a sample's first input, which must be an image: float32 [1, height, width, c].
struct Augmentation {
  // Cuts out 70% to 100% of each side, anywhere, and scales that back to the full size.
  bool crop = false;
  // Mirrors left and right, half of the time.
  bool flip = false;

  static bool is_image(const Array& input);
  // The same seed gives the same change.
  std::vector<Array> apply(std::vector<Array> inputs, uint64_t seed) const;
};

}  // namespace pare
