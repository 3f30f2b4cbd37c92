#pragma once

#include "quantizer/calibrated.h"

namespace pare {

// Trains the candidate's weights and biases with weights and activations rounded in the forward
// pass, and the gradient passed straight through. Grids and pruned zeros stay as they are.
Emitted fine_tune(const Candidate& candidate, const Model& teacher, const Samples& samples,
                  const TrainingOptions& options, std::vector<TrainingPoint>& curve);

}  // namespace pare
