#pragma once

#include "quantizer/calibration.h"
#include "quantizer/weights.h"

// Ranges that clip a few values so that the rest get finer steps.
namespace pare {

// By tensor. With `clip`, each has the least squared error, and otherwise it spans all that was
// seen. Logits that only a softmax reads always get the range that suits its output best.
std::vector<Range> activation_ranges(const Subgraph& graph,
                                     const std::vector<TensorStatistics>& statistics, bool clip);

// For int16, which can spare a bit for values that the samples did not show.
std::vector<Range> ranges_with_room(const std::vector<TensorStatistics>& statistics);

// The limit on a per-tensor layer's weights with the least squared error, where each weight counts
// as much as its entry in `importance`.
Range weight_limit(const RealLayer& layer, const Matrix& importance, const LayerFormat& format);

}  // namespace pare
