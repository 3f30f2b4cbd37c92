#pragma once

#include "quantizer/calibration.h"
#include "quantizer/placement.h"

namespace pare {

// Where one layer feeds only the next, scales up the channels between them that use less of
// the first layer's grids than of the second's. The function stays the same, so channels that come
// near a ReLU6's limit are left alone. Scales `statistics` to match, and returns the number of
// pairs that changed.
int equalize_layers(Subgraph& graph, const NodeRecipes& recipes,
                    std::vector<TensorStatistics>& statistics, bool per_channel);

}  // namespace pare
