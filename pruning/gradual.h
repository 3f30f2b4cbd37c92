#pragma once

#include <vector>

#include "pruning/masks.h"
#include "pruning/schedule.h"
#include "pruning/selection.h"
#include "training/trainer.h"

namespace pare {

// Fine-tunes `model` while the schedule takes each layer to its
// number of zeros.
std::vector<TrainingPoint> prune_gradually(Model& model, const Model& teacher,
                                           const std::vector<PrunableLayer>& layers,
                                           const std::vector<int64_t>& zeros,
                                           const Pattern& pattern, const Schedule& schedule,
                                           const Samples& samples, const TrainingOptions& options);

}  // namespace pare
