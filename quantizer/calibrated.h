#pragma once

#include "quantizer/steps.h"

namespace pare {

// Quantizes a prepared float model with the help of samples. What does not depend on which nodes
// stay in float is measured once.
class CalibratedQuantizer {
 public:
  // Calibrates, finds what 8 bits cannot hold, smooths, bounds sentinels and chooses the steps, all
  // on `samples` alone. That may add nodes, and changes `recipes`.
  CalibratedQuantizer(Model prepared, NodeRecipes& recipes, const Samples& samples,
                      const QuantizeOptions& options, QuantizeReport& report);

  // The float model that the recipes are for.
  const Model& source() const { return adjusted_.model; }
  Candidate build(const NodeRecipes& recipes) const;

 private:
  const QuantizeOptions& options_;
  // Without repeats.
  Samples samples_;
  Steps steps_;
  Adjusted adjusted_;
};

}  // namespace pare
