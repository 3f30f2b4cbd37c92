#pragma once

#include <functional>

#include "quantizer/layer_errors.h"

// Finding the nodes that must stay in float for a model to be within its limit.
namespace pare {

struct FloatChoice {
  // kAbsent for a node of any subgraph that has float activations already.
  NodeId node;
  std::string name;
};

// All quantized nodes, those with the greatest effect on the outputs first. A node that only moves
// values was not measured. It goes just before its worst reader, whose grid it may be spoiling.
std::vector<FloatChoice> rank_by_effect(const Subgraph& graph, const NodeRecipes& recipes,
                                        const std::vector<LayerError>& measured);

}  // namespace pare
