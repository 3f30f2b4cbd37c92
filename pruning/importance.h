#pragma once

#include <vector>

#include "pruning/curvature.h"
#include "pruning/selection.h"
#include "pruning/views.h"
#include "training/data/deadline.h"

namespace pare {

// How errors in a layer's output channels, alone and together, change the model's output: the
// Fisher information, averaged over positions.
struct Importance {
  // For errors before the layer's activation, which count only while a channel is not clipped.
  BlockDiagonal channels;
  // The same, in the form that steers a solver.
  Curvature curvature;
  // Those are scaled to a diagonal near 1. This says how much the layer counts beside others.
  double weight;
  // Of the gradients at two positions of a window: see windows.h.
  double correlation = 0;
};

// One per layer, from that many passes forward and backward, or fewer by the deadline.
// If an op has no gradient, or there are few views, all channels count the same.
std::vector<Importance> measure_importance(const Model& model,
                                           const std::vector<PrunableLayer>& layers,
                                           const Views& views, size_t passes, int threads,
                                           Deadline deadline);

}  // namespace pare
