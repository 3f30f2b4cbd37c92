#pragma once

#include <array>

#include "runtime/ops/op.h"

namespace pare {

// Quantized SOFTMAX in integers alone, so that a DSP can match it. With e = exps[row maximum - x]
// and s the row's sum of e, the output is (e * steps + s / 2) / s + zero point, saturated.
struct IntegerSoftmax {
  std::array<uint32_t, 256> exps;
  // Output steps from 0 to 1.
  uint32_t steps;

  static IntegerSoftmax of(const OpContext& context);
};

}  // namespace pare
