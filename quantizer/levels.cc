#include "quantizer/levels.h"

#include <cmath>
#include <set>

#include "quantizer/weights.h"

namespace pare {
namespace {

// How far from a level a weight may be, in steps. Folding a batch norm moves it a little.
constexpr float kSlack = 0.01F;
// Up to this many values are levels however they are spaced. A single channel of an 8-bit tensor
// may well use as few, so it may have only half as many.
constexpr size_t kFewValues = 64;
constexpr size_t kMostClusters = 256;
// Fewer weights to each value than this may be chance.
constexpr size_t kLeastRepeats = 2;

// Those that are not zero. Empty if there are more than `most`, or if they hardly repeat.
std::set<float> repeated_values(std::span<const float> values, size_t most) {
  std::set<float> distinct;
  size_t count = 0;
  for (const float value : values) {
    if (value == 0) continue;
    ++count;
    distinct.insert(value);
    if (distinct.size() > most) return {};
  }
  return count >= kLeastRepeats * distinct.size() ? distinct : std::set<float>();
}

bool are_multiples(std::span<const float> values, float step) {
  return std::ranges::all_of(values, [&](float value) {
    return std::abs(value / step - std::round(value / step)) < kSlack;
  });
}

bool are_evenly_spaced(const std::set<float>& values) {
  std::vector<float> gaps;
  for (auto next = std::next(values.begin()); next != values.end(); ++next)
    gaps.push_back(*next - *std::prev(next));
  return are_multiples(gaps, std::ranges::min(gaps));
}

}  // namespace

std::optional<Grid> trained_grid(const Tensor& weights) {
  const Quantization& recorded = weights.quantization;
  if (recorded.min.size() != 1 || recorded.max.size() != 1) return std::nullopt;
  const float width = recorded.max[0] - recorded.min[0];
  if (!std::isnormal(width) || recorded.min[0] > 0 || recorded.max[0] < 0) return std::nullopt;
  for (const int32_t steps : {Grid::kSteps - 1, Grid::kSteps}) {
    const float scale = width / static_cast<float>(steps);
    const Grid grid{scale,
                    Grid::kSteps - static_cast<int32_t>(std::lround(recorded.max[0] / scale))};
    const auto is_on_grid = [&](float weight) {
      const float stored = weight / scale + static_cast<float>(grid.zero_point);
      return std::abs(stored - std::clamp<float>(std::round(stored), 0, Grid::kSteps)) < kSlack;
    };
    if (std::ranges::all_of(weights.data.as<float>(), is_on_grid)) return grid;
  }
  return std::nullopt;
}

std::optional<float> common_step(std::span<const float> values, int32_t most) {
  const float peak = Range::of(values).peak();
  for (int32_t steps = 1; steps <= most && std::isnormal(peak); ++steps) {
    const float step = peak / static_cast<float>(steps);
    const auto is_lost = [&](float value) { return value != 0 && std::abs(value) < step / 2; };
    if (are_multiples(values, step) && std::ranges::none_of(values, is_lost)) return step;
  }
  return std::nullopt;
}

bool are_clustered(std::span<const float> values) {
  const std::set<float> distinct = repeated_values(values, kMostClusters);
  return !distinct.empty() && (distinct.size() <= kFewValues || !are_evenly_spaced(distinct));
}

bool has_levels(const Tensor& weights, int channel_axis, bool is_trained) {
  if (weights.data.empty() || rank_of(weights.shape) <= channel_axis) return false;
  if (trained_grid(weights) || are_clustered(weights.data.as<float>())) return true;
  // A batch norm that is folded in gives each channel values of its own.
  const MatrixView rows = channel_rows(weights, channel_axis);
  for (int64_t channel = 0; channel < rows.rows; ++channel) {
    const std::vector<float> row = Matrix::copy_of(rows.row_range(channel, 1)).values;
    const bool has_own = Range::of(row).peak() == 0 ||
                         !repeated_values(row, kFewValues / 2).empty() ||
                         (is_trained && common_step(row, Grid::kSteps));
    if (!has_own) return false;
  }
  return true;
}

}  // namespace pare
