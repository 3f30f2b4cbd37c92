#include "pruning/windows.h"

#include <algorithm>
#include <cmath>

namespace pare {
namespace {

constexpr int64_t kSide = 3;
constexpr int64_t kSpacing = 2;
static_assert(kSide * kSide == kWindowPositions);
// With few windows for each input, a fit to their means learns the samples by heart.
constexpr double kWeightPerWindow = 2.5;
// The importance of the channels counts windows too, so more would count them twice.
constexpr double kMostWeight = 4;

// Zero for a layer that has no one map.
int64_t shorter_side(const PrunableLayer& layer) {
  const Geometry& g = layer.layer.geometry;
  if (layer.is_in_body() || layer.nodes.size() > 1) return 0;
  return std::min(g.height.output, g.width.output);
}

}  // namespace

bool has_windows(const Geometry& geometry) {
  return std::min(geometry.height.output, geometry.width.output) > (kSide - 1) * kSpacing;
}

std::vector<int64_t> window_at(const Geometry& geometry, int64_t corner) {
  const int64_t height = geometry.height.output;
  const int64_t width = geometry.width.output;
  const int64_t first_row = corner / width / height * height;  // of this map in the batch
  std::vector<int64_t> positions;
  for (int64_t down = 0; down < kSide; ++down) {
    const int64_t row = first_row + (corner / width + down * kSpacing) % height;
    for (int64_t across = 0; across < kSide; ++across)
      positions.push_back(row * width + (corner + across * kSpacing) % width);
  }
  return positions;
}

double windows_per_input(const PrunableLayer& layer, size_t samples) {
  if (shorter_side(layer) < 2) return INFINITY;
  constexpr double kArea = kWindowPositions * kSpacing * kSpacing;
  const double per_sample = std::max(static_cast<double>(layer.layer.positions()) / kArea, 1.0);
  return static_cast<double>(samples) * per_sample / static_cast<double>(layer.layer.fan_in());
}

float weight_of_means(const PrunableLayer& layer, size_t samples, double correlation) {
  if (shorter_side(layer) == 0 || !has_windows(layer.layer.geometry)) return 0;
  const double affordable = kWeightPerWindow * windows_per_input(layer, samples);
  // The gradients' variance along a window's mean, over that across it, less the 1 that all have.
  const double called_for =
      correlation < 1 ? kWindowPositions * correlation / (1 - correlation) : kMostWeight;
  const double weight = std::min({called_for, affordable, kMostWeight});
  return weight >= 1 ? static_cast<float>(weight) : 0;
}

}  // namespace pare
