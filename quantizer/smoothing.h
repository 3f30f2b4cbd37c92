#pragma once

#include "quantizer/calibration.h"
#include "quantizer/placement.h"

namespace pare {

// A new activation that holds (source - offset) * factor, with one of each per channel.
struct Rescaled {
  TensorId tensor;
  TensorId source;
  std::vector<float> factors;
  std::vector<float> offsets;

  // Gives it the statistics that follow from those of its source.
  void add_to(std::vector<TensorStatistics>& statistics) const;
};

// SmoothQuant, and the same for outputs. Where floats go into an 8-bit layer or come out of one,
// their channels share one grid, which the widest takes up. This puts a float product, and maybe a
// sum, beside the layer to even them out, and their inverse into its weights and bias. The graph
// computes what it did, and tensors keep their ids. `recipes` follow the new nodes.
std::vector<Rescaled> smooth_layers(Subgraph& graph, NodeRecipes& recipes,
                                    const std::vector<TensorStatistics>& statistics,
                                    const QuantizeOptions& options);

}  // namespace pare
