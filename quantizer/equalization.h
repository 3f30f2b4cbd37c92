#pragma once

#include "quantizer/calibration.h"
#include "quantizer/placement.h"

namespace pare {

// Where one layer feeds only the next, scales each channel between them so that it uses as much of
// the first layer's grids as of the second's. The function stays the same, so channels that come
// near a ReLU6's limit are left alone. Scales `statistics` to match, and returns the number of
// pairs that changed.
int equalize_layers(Subgraph& graph, const NodeTypes& nodes,
                    std::vector<TensorStatistics>& statistics, bool per_channel);

}  // namespace pare
