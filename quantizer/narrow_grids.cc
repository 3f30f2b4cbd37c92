#include "quantizer/narrow_grids.h"

#include <array>
#include <bit>
#include <cmath>

#include "runtime/base/data_type.h"

namespace pare {
namespace {

// Scales are tried from a little above the one that clips nothing. A long row has outliers that a
// block lacks, so its scales go down further.
constexpr size_t kTries = 8;
constexpr float kFirstShare = 1.04F;
constexpr float kBlockFactor = 0.96F;
constexpr float kRowFactor = 0.9F;

// A block's scale is float16 in the file, and XNNPACK rounds that to bfloat16. This is both.
float as_block_scale(float scale) {
  constexpr float kLeastHalf = 0x1p-24F;
  constexpr float kLargestHalf = 0x1.FEp15F;
  constexpr uint32_t kDroppedBits = 0xFFFF;
  const float inside = std::clamp(scale, kLeastHalf, kLargestHalf);
  const uint32_t bits = (std::bit_cast<uint32_t>(inside) + kDroppedBits / 2) & ~kDroppedBits;
  return std::ceil(std::bit_cast<float>(bits) / kLeastHalf) * kLeastHalf;
}

}  // namespace

Grid narrow_grid(std::span<const float> weights, std::span<const float> importance,
                 IntegerRange limits, bool of_block) {
  const Range range = Range::of(weights);
  if (range.peak() == 0) return Grid::symmetric(0);
  std::array<float, kTries> scales{};
  float scale = kFirstShare * std::max(range.max / static_cast<float>(limits.max),
                                       range.min / static_cast<float>(limits.min));
  scale = std::max(scale, Grid::symmetric(range.peak()).scale);
  for (float& tried : scales) {
    tried = of_block ? as_block_scale(scale) : scale;
    scale *= of_block ? kBlockFactor : kRowFactor;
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
