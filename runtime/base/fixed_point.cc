#include "runtime/base/fixed_point.h"

#include <cmath>

#include "runtime/base/error.h"

namespace pare {

Multiplier Multiplier::of(double real) {
  require(std::isfinite(real) && real >= 0, "the quantization scales give the factor {}", real);
  int shift = 0;
  int64_t mantissa = std::llround(std::frexp(real, &shift) * 0x1p31);
  if (mantissa == int64_t{1} << 31) {
    mantissa /= 2;
    ++shift;
  }
  if (shift < -31) return {};
  if (shift > 30) return {std::numeric_limits<int32_t>::max(), 30};
  return {static_cast<int32_t>(mantissa), shift};
}

}  // namespace pare
