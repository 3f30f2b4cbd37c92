#include "converter/building/batch_norm.h"

#include <algorithm>
#include <cmath>

namespace pare {
namespace {

// Whether the mean is so few deviations from 0 that scaling before centring keeps enough digits.
bool is_near_zero(Wire mean, Wire inverse_deviation) {
  constexpr float kMostDeviations = 64;
  const Wire deviations = mean * inverse_deviation;
  return deviations.is_constant() &&
         std::ranges::all_of(deviations.values().to_vector<float>(),
                             [](float count) { return std::abs(count) <= kMostDeviations; });
}

}  // namespace

Wire batch_norm(Wire x, Wire mean, Wire variance, Wire gain, Wire offset, float epsilon) {
  const Wire inverse_deviation = unary(Op::RSQRT, variance + epsilon);
  const Wire scale = gain * inverse_deviation;
  if (is_near_zero(mean, inverse_deviation)) return x * scale + (offset - mean * scale);
  return (x - mean) * scale + offset;
}

}  // namespace pare
