#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>

namespace pare {

// A real factor as mantissa * 2^(shift - 31), with the mantissa in [2^30, 2^31) or zero.
struct Multiplier {
  int32_t mantissa = 0;
  int32_t shift = 0;

  // Fails unless `real` is finite and not negative.
  static Multiplier of(double real);

  // Rounds twice, as TFLite's reference kernels do: the high half of the doubled product with ties
  // upwards, then the right shift with ties away from zero. A left shift comes first and saturates.
  int32_t apply(int32_t value) const {
    const int64_t shifted = std::clamp<int64_t>(value * (int64_t{1} << std::max(shift, 0)),
                                                std::numeric_limits<int32_t>::min(),
                                                std::numeric_limits<int32_t>::max());
    const int64_t high = (shifted * mantissa + (int64_t{1} << 30)) >> 31;
    if (shift >= 0) return static_cast<int32_t>(high);
    const int64_t half = int64_t{1} << (-shift - 1);
    return static_cast<int32_t>((high + half - (high < 0 ? 1 : 0)) >> -shift);
  }

  // Rounds once, with ties away from zero. LiteRT's dense layers do that, in double.
  int64_t apply_once(int32_t value) const {
    const int64_t size = std::min<int64_t>(std::abs(int64_t{value}), INT32_MAX);
    const int64_t steps = (size * mantissa + (int64_t{1} << (30 - shift))) >> (31 - shift);
    return value < 0 ? -steps : steps;
  }

  // For the 64-bit sums of 16-bit kernels. TFLite makes room for those by rounding the mantissa to
  // 15 bits, and then rounds the product once, with ties upwards.
  int64_t apply_wide(int64_t value) const {
    constexpr int64_t kLargestSum = int64_t{1} << 47;
    const int64_t short_mantissa = std::min<int64_t>((int64_t{mantissa} + (1 << 15)) >> 16, 0x7FFF);
    const int right = std::max(15 - shift, 1);  // stock takes no factor that needs less
    return (std::clamp(value, -kLargestSum, kLargestSum) * short_mantissa +
            (int64_t{1} << (right - 1))) >>
           right;
  }
};

}  // namespace pare
