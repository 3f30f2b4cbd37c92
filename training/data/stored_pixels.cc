#include "training/data/stored_pixels.h"

#include <algorithm>
#include <cmath>

namespace pare {
namespace {

constexpr float kWhite = 255;
constexpr int64_t kMostRowsJudged = 256;
constexpr int64_t kMostValuesJudged = 1 << 21;

// The finite values in rows from all over the array.
std::vector<float> some_values(const NpyFile& array) {
  const int64_t rows = array.shape()[0];
  const int64_t row_size = std::max<int64_t>(array.row(0).size(), 1);
  const int64_t count =
      std::clamp<int64_t>(kMostValuesJudged / row_size, 1, std::min(rows, kMostRowsJudged));
  std::vector<float> values;
  for (int64_t i = 0; i < count; ++i) {
    for (const float value : array.row(i * rows / count).to_vector<float>()) {
      if (std::isfinite(value)) values.push_back(value);
    }
  }
  return values;
}

// Whether every value is that of a whole pixel, given those of black and white.
bool are_steps(const std::vector<float>& values, float black, float white) {
  // float16 holds a pixel over 255 to within 0.07 of a step.
  constexpr float kTolerance = 0.1F;
  return std::ranges::all_of(values, [&](float value) {
    const float pixel = (value - black) / (white - black) * kWhite;
    return std::abs(pixel - std::round(pixel)) < kTolerance;
  });
}

std::optional<float> gain_of_integers(const std::vector<float>& values, const Tensor& input) {
  const auto [low, high] = std::ranges::minmax(values);
  if (low >= 0 && high <= kWhite) return 1;
  const bool are_stored_steps = input.is_quantized() &&
                                low >= static_cast<float>(range_of(input.type).min) &&
                                high <= static_cast<float>(range_of(input.type).max);
  require(are_stored_steps,
          "it holds whole numbers from {} to {}, so they are not uint8 pixels. Scale them as in "
          "training, and save them as float32",
          low, high);
  return std::nullopt;
}

std::optional<float> gain_of_floats(const std::vector<float>& values, const InputAdapter& adapter) {
  // Among fewer values, it may be chance that none is negative.
  constexpr size_t kTellingCount = 1000;
  const auto [low, high] = std::ranges::minmax(values);
  const auto [black, white] = adapter.preprocessing().extremes();
  if (low < 0 || high >= kWhite + 0.5F || high == 0) return std::nullopt;
  const bool would_be_negative = black < 0;
  if (high > 1) {
    // Noise or a resizing filter may take scaled values somewhat past white, but not twice as far.
    const bool is_too_bright = high > 2 * std::max(white, 1.0F);
    const bool are_unscaled = (high > white || would_be_negative) && are_steps(values, 0, kWhite) &&
                              !are_steps(values, black, white);
    const bool are_too_dark = black < -kWhite / 4 && values.size() >= kTellingCount;
    return is_too_bright || are_unscaled || are_too_dark ? std::optional(1.0F) : std::nullopt;
  }
  // From 0 to 1, as many loaders give them.
  const bool is_other_scale = would_be_negative || white > 2;
  if (!is_other_scale || !adapter.takes_pictures() || low == high) return std::nullopt;
  const bool may_be_scaled = would_be_negative && are_steps(values, black, white);
  if (are_steps(values, 0, 1) && !may_be_scaled) return kWhite;
  require(
      may_be_scaled || values.size() < kTellingCount,
      "its values run from 0 to 1, but --range, --mean and --std make pixels {:.3g} to {:.3g}. "
      "Save pixels as uint8. If the values are scaled already, give --range=0,1 --mean 0 --std 1",
      black, white);
  return std::nullopt;
}

}  // namespace

std::optional<float> pixel_gain(const NpyFile& array, const InputAdapter& adapter) {
  const DataType type = array.type();
  if (!adapter.takes_reals()) return std::nullopt;
  if (type == DataType::kUInt8) return 1;
  const bool is_wide_integer =
      (is_index(type) || type == DataType::kInt16) && type != adapter.input().type;
  if (!is_wide_integer && !(is_float(type) && adapter.preprocessing().scales_pixels()))
    return std::nullopt;
  const std::vector<float> values = some_values(array);
  if (values.empty()) return std::nullopt;
  return is_wide_integer ? gain_of_integers(values, adapter.input())
                         : gain_of_floats(values, adapter);
}

}  // namespace pare
