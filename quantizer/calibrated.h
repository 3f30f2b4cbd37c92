#pragma once

#include "quantizer/calibration.h"
#include "quantizer/quantize.h"

namespace pare {

// A model made ready for 8 bits, the plan for it, and the outcome.
struct Candidate {
  Model source;
  Plan plan;
  Emitted emitted;
};

// Quantizes a prepared float model with the help of samples. What does not depend on which nodes
// stay in float is measured once.
class CalibratedQuantizer {
 public:
  // Calibrates, removes dead channels, and settles the steps that are left to held-out samples.
  CalibratedQuantizer(Model prepared, const NodeTypes& nodes, const SampleSplit& samples,
                      const QuantizeOptions& options, QuantizeReport& report);

  Candidate build(const NodeTypes& nodes) const;

 private:
  struct Recipe {
    bool equalize;
    bool search_ranges;
  };

  Recipe choose_recipe(const NodeTypes& nodes, const Samples& held_out,
                       std::vector<Trial>& trials) const;

  Model model_;
  Samples samples_;
  const QuantizeOptions& options_;
  std::vector<TensorStatistics> statistics_;
  std::vector<Range> ranges_;
  bool search_ranges_ = false;
};

}  // namespace pare
