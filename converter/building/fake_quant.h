#pragma once

#include "graph/ops.h"

namespace pare {

// Rounds as quantization-aware training did, with one range or one for each index of the last axis.
// The quantizer finds the range again in what this makes.
Wire fake_quantize(Wire x, const std::vector<float>& lows, const std::vector<float>& highs,
                   int32_t bits, bool narrow);

}  // namespace pare
