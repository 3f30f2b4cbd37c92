#pragma once

// The Hexagon DSP compiles this too, and has no C++ library.
#include <stdint.h>

namespace pare {

// Quantized L2_NORMALIZATION of one value of a row, both without the zero point: the nearest
// integer to 128 * value / sqrt(sum_of_squares), with ties away from zero, worked out exactly.
inline int32_t normalized_steps(int32_t value, uint64_t sum_of_squares) {
  if (value == 0) return 0;
  // The largest k with (k - 1/2)^2 <= 128^2 * value^2 / sum, found bit by bit.
  const uint64_t bound = uint64_t{65536} * static_cast<uint64_t>(value * value);
  int32_t steps = 0;
  for (int32_t bit = 128; bit > 0; bit /= 2) {
    const uint64_t odd = 2 * (steps + bit) - 1;
    if (odd * odd * sum_of_squares <= bound) steps += bit;
  }
  return value < 0 ? -steps : steps;
}

}  // namespace pare
