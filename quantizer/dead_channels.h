#pragma once

#include "quantizer/calibration.h"
#include "quantizer/placement.h"

namespace pare {

// Zeroes the weights that make or read a channel that never changed during calibration, and moves
// their effect into the biases. Folding batch norm makes such weights huge, and they would take up
// the whole grid. The fewer the distinct samples, the fewer are given up. Returns the number of
// channels.
int remove_dead_channels(Subgraph& graph, const NodeRecipes& recipes,
                         const std::vector<TensorStatistics>& statistics, size_t sample_count,
                         bool per_channel);

}  // namespace pare
