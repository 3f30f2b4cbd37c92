#pragma once

#include <vector>

#include "runtime/base/array.h"

namespace pare {

// Random changes to a sample's first input, which must be an image. They keep its label right.
struct Augmentation {
  // Cuts out 70% to 100% of each side, anywhere, and scales that back to the full size.
  bool crop = false;
  // Mirrors left and right, half of the time.
  bool flip = false;

  // The same seed gives the same change.
  std::vector<Array> apply(std::vector<Array> inputs, uint64_t seed) const;
};

// A new sample made from two, for which only a teacher knows the answer. Images get wide crops, and
// are then blended or patched. Other inputs swap a span of their first axis after the batch.
std::vector<Array> remix(std::vector<Array> inputs, const std::vector<Array>& others,
                         uint64_t seed);

}  // namespace pare
