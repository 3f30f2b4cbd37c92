#pragma once

#include "quantizer/plan.h"
#include "quantizer/weights.h"

namespace pare {

// A quantized model that still knows its float original. It needs `tidy` before it is saved.
struct Emitted {
  Model model;
  // For each node of the float graph, its counterpart, or kAbsent if no one node is.
  std::vector<NodeId> nodes;
};

// Carries out a plan, with each weight rounded to its nearest step.
Emitted emit_quantized(const Model& source, const Plan& plan);

// For a layer of the float graph that the plan quantizes.
LayerFormat format_of(const Subgraph& graph, NodeId layer, const Plan& plan);

}  // namespace pare
