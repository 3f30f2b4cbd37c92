#include "quantizer/narrow_grids.h"

#include <array>
#include <bit>
#include <cmath>

#include "runtime/ops/block_weights.h"

namespace pare {
namespace {

// Scales are tried from a little above the one that clips nothing, each a share of the one before.
constexpr size_t kTries = 8;
constexpr float kFirstShare = 1.04F;
constexpr float kRowFactor = 0.9F;

float scale_without_clipping(std::span<const float> weights, IntegerRange limits) {
  const Range range = Range::of(weights);
  return std::max(range.max / static_cast<float>(limits.max),
                  range.min / static_cast<float>(limits.min));
}

}  // namespace

// A block's scale is float16 in the file, and XNNPACK rounds that to bfloat16, which has eight
// significant bits. The multiple takes four, and leaves the unit four.
float block_unit(std::span<const float> row, IntegerRange limits) {
  constexpr float kLeastHalf = 0x1p-24F;
  constexpr float kLargestUnit = 0x1.Ep11F;
  constexpr uint32_t kDroppedBits = 0xFFFFF;
  const float unit = std::clamp(scale_without_clipping(row, limits) / BlockWeights::kMostMultiple,
                                kLeastHalf, kLargestUnit);
  const uint32_t bits = (std::bit_cast<uint32_t>(unit) + kDroppedBits / 2) & ~kDroppedBits;
  return std::ceil(std::bit_cast<float>(bits) / kLeastHalf) * kLeastHalf;
}

Grid narrow_grid(std::span<const float> weights, std::span<const float> importance,
                 IntegerRange limits, float unit) {
  const float peak = Range::of(weights).peak();
  if (peak == 0) return unit > 0 ? Grid{unit, Grid::kMiddle} : Grid::symmetric(0);
  const float widest =
      std::max(scale_without_clipping(weights, limits), Grid::symmetric(peak).scale);
  std::array<float, kTries> scales{};
  float scale = kFirstShare * widest;
  float multiple =
      unit > 0 ? std::min<float>(std::ceil(scale / unit), BlockWeights::kMostMultiple) : 0;
  for (float& tried : scales) {
    tried = unit > 0 ? unit * std::max(multiple--, 1.0F) : scale;
    scale *= kRowFactor;
  }
  // In units of the first scale, which keeps the squares in range.
  std::array<float, kTries> ratios{};
  std::array<float, kTries> inverses{};
  for (size_t k = 0; k < kTries; ++k) {
    ratios[k] = scales[k] / scales[0];
    inverses[k] = 1 / ratios[k];
  }
  std::array<float, kTries> errors{};
  for (size_t i = 0; i < weights.size(); ++i) {
    const float weight = weights[i] / scales[0];
    const float count = importance.empty() ? 1 : importance[i];
    for (size_t k = 0; k < kTries; ++k) {
      const float error = weight - ratios[k] * nearest_step(weight * inverses[k], limits);
      errors[k] += count * error * error;
    }
  }
  return {scales[std::ranges::min_element(errors) - errors.begin()], Grid::kMiddle};
}

}  // namespace pare
