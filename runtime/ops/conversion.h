#pragma once

#include <cmath>

#include "runtime/ops/arithmetic.h"

namespace pare {

// The grid that TensorFlow's FakeQuant ops round to: their range, nudged so that zero lies on it.
struct FakeQuantGrid {
  float min;
  float max;
  float scale;
  // Counted from 0, or from 1 for a narrow range.
  int32_t zero_point;

  static FakeQuantGrid of(float min, float max, int bits, bool narrow_range);

  float operator()(float x) const {
    if (scale == 0) return 0;
    return std::floor((Clamp{min, max}(x)-min) * (1 / scale) + 0.5F) * scale + min;
  }
};

}  // namespace pare
