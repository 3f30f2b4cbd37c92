#pragma once

#include "quantizer/calibration.h"
#include "quantizer/placement.h"

namespace pare {

// On one grid, a few channels with large weights leave the others only some steps, and those others
// are often what the output depends on. This gives each kind a layer, and so a grid, of its own.
// Depthwise layers that follow are split with them, and a concatenation then joins the parts. The
// function stays the same, and so does the number of multiplies.
//
// Only layers whose rounding is a fair share of all the harm are split, and no pruned one, whose
// blocks it would scatter. `statistics` needs the `effects`, and no longer fits the graph
// afterwards. `recipes` and `ranges` follow the graph. Returns the number of layers that were
// split.
int split_uneven_layers(Subgraph& graph, NodeRecipes& recipes,
                        const std::vector<TensorStatistics>& statistics,
                        std::vector<Range>& ranges);

// Whether it has a layer that could be split.
bool has_layers_to_split(const Subgraph& graph, const NodeRecipes& recipes);

}  // namespace pare
