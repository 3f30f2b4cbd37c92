#pragma once

#include "runtime/ops/window.h"

namespace pare {

// Calls visit(input pixel, tap) for each tap of one output pixel that lies inside the input.
// Pixels count through the whole batch, and taps through the window row by row.
template <typename Visit>
[[gnu::always_inline]] inline void for_each_tap(const Geometry& g, int64_t output,
                                                const Visit& visit) {
  const Window height = g.height;
  const Window width = g.width;
  const int64_t output_row = output / width.output;
  const int64_t top = height.position(static_cast<int32_t>(output_row % height.output), 0);
  const int64_t left = width.position(static_cast<int32_t>(output % width.output), 0);
  const int64_t first_row = output_row / height.output * height.input;
  for (int32_t i = 0; i < height.size; ++i) {
    const int64_t y = top + int64_t{i} * height.dilation;
    if (y < 0 || y >= height.input) continue;
    for (int32_t j = 0; j < width.size; ++j) {
      const int64_t x = left + int64_t{j} * width.dilation;
      if (x >= 0 && x < width.input) visit((first_row + y) * width.input + x, i * width.size + j);
    }
  }
}

}  // namespace pare
