#pragma once

#include "quantizer/plan.h"
#include "quantizer/weights.h"

namespace pare {

// How far the stored weights of a node with float activations are from its own.
struct WeightError {
  std::string name;
  std::string op;
  double own = 0;
};

// A quantized model that still knows its float original. It needs `tidy` before it is saved.
struct Emitted {
  Model model;
  // For each node of the float graph, its counterpart, or kAbsent if no one node is.
  std::vector<NodeId> nodes;
  // Of the nodes with float activations, in all subgraphs.
  std::vector<WeightError> weight_errors;
  std::vector<TypeFallback> exceptions;
};

// Carries out a plan, with each weight rounded to its nearest step.
Emitted emit_quantized(const Model& source, const Plan& plan);

// For a layer of the float graph that the plan gives integer weights.
LayerFormat format_of(const Subgraph& graph, NodeId layer, const Plan& plan);

}  // namespace pare
