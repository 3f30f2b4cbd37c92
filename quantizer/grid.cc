#include "quantizer/grid.h"

#include <cmath>

namespace pare {
namespace {

// Any scale holds a tensor of zeros. This one is fine enough for what calibration did not see.
constexpr float kScaleOfZeros = 1.0F / 256;
// The product of two scales must still be a normal float.
constexpr float kLeastScale = 1e-15F;

float scale_for(double width, int32_t steps) {
  return width > 0 ? std::max(static_cast<float>(width / steps), kLeastScale) : kScaleOfZeros;
}

}  // namespace

Range Range::of(std::span<const float> values) {
  Range range;
  for (const float value : values) range.include(value);
  return range;
}

Grid Grid::covering(Range range) {
  range.include(0);
  const double width = double{range.max} - range.min;
  const double below_zero = width > 0 ? -range.min / width : 0;
  // Under a range such as [-1, 1], every pixel value lies halfway between two steps. A hair more
  // makes them all round the same way, whatever the precision of the arithmetic.
  const double hair = range.min == -range.max ? 1 + 4e-7 : 1;
  return {scale_for(width * hair, kSteps), static_cast<int32_t>(std::lround(below_zero * kSteps))};
}

Grid Grid::symmetric(float peak) { return {scale_for(peak, kSteps - kMiddle), kMiddle}; }

Range Grid::range() const {
  return {scale * static_cast<float>(-zero_point), scale * static_cast<float>(kSteps - zero_point)};
}

// A power of two leaves room to spare, and is what stock's int16 sigmoid, tanh and softmax give.
float Grid::step_as(DataType type) const {
  constexpr int kMagnitudeBits = 15;
  if (type != DataType::kInt16) return scale;
  return std::exp2(std::ceil(std::log2(range().peak())) - kMagnitudeBits);
}

Quantization Grid::as(DataType type) const {
  const int32_t zero = type == DataType::kInt16 ? 0 : zero_point + range_of(type).min;
  return Quantization::per_tensor(step_as(type), zero);
}

}  // namespace pare
