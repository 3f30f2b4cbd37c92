#pragma once

#include <algorithm>
#include <limits>
#include <span>

#include "runtime/model/quantization.h"

namespace pare {

// A closed interval of real values. Empty by default, which stands for "not known".
struct Range {
  float min = std::numeric_limits<float>::infinity();
  float max = -std::numeric_limits<float>::infinity();

  static Range of(std::span<const float> values);

  bool empty() const { return min > max; }
  float width() const { return empty() ? 0 : max - min; }
  // The greatest magnitude.
  float peak() const { return empty() ? 0 : std::max(-min, max); }
  void include(const Range& other) { *this = {std::min(min, other.min), std::max(max, other.max)}; }
  void include(float value) { include({value, value}); }
};

// The nearest whole number within the limits, with ties away from zero. Loops over it vectorize.
inline float nearest_step(float value, IntegerRange limits) {
  const float inside =
      std::min(std::max(value, static_cast<float>(limits.min)), static_cast<float>(limits.max));
  return static_cast<float>(static_cast<int32_t>(inside + (inside < 0 ? -0.5F : 0.5F)));
}

// The 256 real values that an 8-bit tensor can hold. uint8 and int8 have the same grids, with zero
// points 128 apart. An int16 tensor spans the same range, centred on zero.
struct Grid {
  static constexpr int32_t kSteps = 255;
  static constexpr int32_t kMiddle = 128;

  float scale = 1;
  // As for uint8.
  int32_t zero_point = 0;

  // The finest grid that holds zero exactly and spans `range` to within half a step.
  static Grid covering(Range range);
  // The same with zero in the middle, and the lowest value unused.
  static Grid symmetric(float peak);

  Range range() const;
  // The step of a tensor of that type.
  float step_as(DataType type) const;
  Quantization as(DataType type) const;
  bool operator==(const Grid&) const = default;
};

}  // namespace pare
