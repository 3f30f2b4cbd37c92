#include "runtime/ops/hard_swish.h"

#include "runtime/base/error.h"

namespace pare {
namespace {

// 1.0 among 16-bit fractions.
constexpr int64_t kOne = 1 << 15;
// The input has nine bits, so it can be made this much finer.
constexpr int kRefinement = 128;

int64_t saturated_shift(int64_t value, int bits) {
  return std::clamp(value * (int64_t{1} << std::max(bits, 0)), -kOne, kOne - 1);
}

// Ties go away from zero.
int64_t rounded_shift(int64_t value, int bits) {
  if (bits <= 0) return value;
  return (value + (int64_t{1} << (bits - 1)) - (value < 0 ? 1 : 0)) >> bits;
}

// By the mantissa rounded to 15 bits. Ties go upwards.
int64_t times_mantissa(int64_t value, Multiplier factor) {
  const int64_t fraction = std::min((factor.mantissa + kOne) >> 16, kOne - 1);
  return (value * fraction + kOne / 2) >> 15;
}

}  // namespace

FixedHardSwish::FixedHardSwish(float input_scale, float output_scale) {
  const float fine_scale = input_scale / kRefinement;
  require(fine_scale < output_scale,
          "stock LiteRT refuses it: its output's scale is too fine for its input's");
  to_output_ = Multiplier::of(fine_scale / output_scale);
  to_gate_ = Multiplier::of(fine_scale / (3.0F / kOne));
}

int32_t FixedHardSwish::operator()(int32_t steps) const {
  const int64_t fine = steps * kRefinement;
  // The last bit of a left shift comes after the product, which would undo an earlier saturation.
  int64_t gate = times_mantissa(saturated_shift(fine, to_gate_.shift - 1), to_gate_);
  gate = to_gate_.shift > 0 ? saturated_shift(gate, 1) : rounded_shift(gate, -to_gate_.shift);
  const int64_t share = (gate + kOne) / 2;
  const int64_t product = share * times_mantissa(fine, to_output_) / kOne;
  return static_cast<int32_t>(rounded_shift(product, -to_output_.shift));
}

}  // namespace pare
