#pragma once

#include <vector>

#include "pruning/selection.h"

// Later layers and the pooling average out errors that differ from one position to the next, and
// keep those that neighbours share. So a layer on a feature map is fitted on windows of positions,
// and the mean error of a window counts extra.
namespace pare {

// Three by three positions, with one left out between each two.
inline constexpr int64_t kWindowPositions = 9;

// Whether a window fits into the layer's map.
bool has_windows(const Geometry& geometry);

// The positions of the window that starts at `corner`. It wraps around the edges, so that they
// count as much as the middle.
std::vector<int64_t> window_at(const Geometry& geometry, int64_t corner);

// How many windows that do not overlap the samples have, for each weight of an output channel. That
// measures how much a fit can learn from them. Infinite for a layer that reads no feature map.
double windows_per_input(const PrunableLayer& layer, size_t samples);

// How much a window's mean error counts, beside 1 for the error at each position. `correlation` is
// that of the layer's Importance. Zero where there are too few windows to learn their means from.
float weight_of_means(const PrunableLayer& layer, size_t samples, double correlation);

}  // namespace pare
