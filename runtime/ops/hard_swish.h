#pragma once

#include <cstdint>

#include "runtime/base/fixed_point.h"

namespace pare {

// x * relu6(x + 3) / 6 in 16-bit fixed point, as TFLite computes it for 8-bit tensors.
class FixedHardSwish {
 public:
  // Fails for scales that stock refuses.
  FixedHardSwish(float input_scale, float output_scale);

  // From steps of the input's grid to steps of the output's, both counted from the zero point.
  int32_t operator()(int32_t steps) const;

 private:
  Multiplier to_output_;
  // To the scale on which -3 to 3 spans all 16 bits.
  Multiplier to_gate_;
};

}  // namespace pare
