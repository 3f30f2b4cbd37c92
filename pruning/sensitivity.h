#pragma once

#include <vector>

#include "pruning/allocation.h"
#include "pruning/importance.h"
#include "pruning/masks.h"

namespace pare {

// One per layer, and empty for one that LayerRows does not suit or if there are few views. The
// shape of each curve is the error that a refit leaves. Its height is measured at the model's
// output, with that layer alone pruned, since gradients misjudge errors that are alike at all
// positions.
std::vector<Sensitivity> measure_sensitivity(const Model& model,
                                             const std::vector<PrunableLayer>& layers,
                                             const std::vector<Importance>& importance,
                                             const Pattern& pattern, const Views& views,
                                             const Views& measuring, int threads,
                                             Deadline deadline);

}  // namespace pare
