#include "runtime/ops/gate_functions.h"

#include <array>
#include <cmath>

#include "runtime/ops/arithmetic.h"

namespace pare {
namespace {

constexpr int kFractionBits = 15;
// As near to 1 as a value without integer bits gets.
constexpr int32_t kAlmostOne = INT16_MAX;

constexpr int32_t fixed(double real, int integer_bits = 0) {
  const double steps = real * (1 << (kFractionBits - integer_bits));
  return static_cast<int32_t>(steps < 0 ? steps - 0.5 : steps + 0.5);
}

// The product has the integer bits of both factors. Ties go upwards.
int32_t times(int32_t a, int32_t b) {
  return (a * b + (1 << (kFractionBits - 1))) >> kFractionBits;
}

// For x from -1/4 to below 0: four terms of the series about -1/8.
int32_t exp_near_zero(int32_t x) {
  constexpr int32_t kAtMiddle = fixed(0.8824969026);  // exp(-1/8)
  const int32_t d = x + fixed(0.125);
  const int32_t square = times(d, d);
  const int32_t highest = rounding_shift(times(square, square), 2) + times(square, d);
  const int32_t higher = rounding_shift(times(highest, fixed(1.0 / 3)) + square, 1);
  return saturate<int16_t>(kAtMiddle + times(kAtMiddle, d + higher));
}

// For x below 0. Each bit of its whole quarters brings a factor: exp(-1/4), exp(-1/2) and so on.
int32_t exp_of_negative(int32_t x, int integer_bits) {
  constexpr std::array kFactors = {fixed(0.7788007831), fixed(0.6065306597), fixed(0.3678794412),
                                   fixed(0.1353352832), fixed(0.0183156389), fixed(0.0003354626)};
  const int32_t quarter = fixed(0.25, integer_bits);
  const int32_t rest = (x & (quarter - 1)) - quarter;
  int32_t quarters = (rest - x) / quarter;
  int32_t result = exp_near_zero(rest * (1 << integer_bits));
  for (const int32_t factor : kFactors) {
    if (quarters % 2 == 1) result = times(result, factor);
    quarters /= 2;
  }
  return quarters > 0 ? 0 : result;
}

// 2 / (1 + x) for x from 0 to 1, with two integer bits, by three steps of Newton's method.
int32_t two_over_one_plus(int32_t x) {
  constexpr int kSteps = 3;
  const int32_t half_sum = (x + kAlmostOne + 1) / 2;
  int32_t y = fixed(48.0 / 17, 2) + times(half_sum, fixed(-32.0 / 17, 2));
  for (int step = 0; step < kSteps; ++step) y += 4 * times(y, fixed(1, 2) - times(half_sum, y));
  return y;
}

}  // namespace

int32_t rounding_shift(int32_t x, int bits) {
  const int64_t half = (int64_t{1} << bits) / 2;
  return static_cast<int32_t>(x < 0 ? -((half - x) >> bits) : (x + half) >> bits);
}

int16_t fixed_point_logistic(int16_t x, int integer_bits) {
  if (x == 0) return fixed(0.5);
  const auto y = saturate<int16_t>(int64_t{2} *
                                   two_over_one_plus(exp_of_negative(-std::abs(x), integer_bits)));
  return static_cast<int16_t>(x > 0 ? y : kAlmostOne - y);
}

int16_t fixed_point_tanh(int16_t x, int integer_bits) {
  if (x == 0) return 0;
  // One more integer bit doubles the value.
  const int32_t exponential = exp_of_negative(-std::abs(x), integer_bits + 1);
  const auto y = saturate<int16_t>(int64_t{4} * (two_over_one_plus(exponential) - fixed(1, 2)));
  return static_cast<int16_t>(x > 0 ? y : -y);
}

}  // namespace pare
