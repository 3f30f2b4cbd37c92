#pragma once

#include "quantizer/calibration.h"

namespace pare {

// Fills in the `effects` of the outputs of the main graph's layers. They stay empty if an op has no
// gradient, or the samples differ in size.
void measure_effects(const Subgraph& graph, const Samples& samples, int threads,
                     std::vector<TensorStatistics>& statistics);

}  // namespace pare
