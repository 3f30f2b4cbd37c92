#pragma once

#include "quantizer/steps.h"

namespace pare {

// Quantizes a prepared float model with the help of samples. What does not depend on which nodes
// stay in float is measured once.
class CalibratedQuantizer {
 public:
  // Calibrates, bounds sentinels and chooses the steps, all on `samples` alone.
  CalibratedQuantizer(Model prepared, const NodeTypes& nodes, const Samples& samples,
                      const QuantizeOptions& options, QuantizeReport& report);

  Candidate build(const NodeTypes& nodes) const;

 private:
  const QuantizeOptions& options_;
  // Without repeats.
  Samples samples_;
  Steps steps_;
  Adjusted adjusted_;
};

}  // namespace pare
