#pragma once

#include <map>

#include "runtime/model/model.h"

namespace pare {

// The layers of a subgraph that dynamic range would ruin, each with the reason. It rounds a layer's
// whole input to one grid on each run, so the small values beside large ones are lost. Seeded
// inputs may not show that, so it is told from the graph.
using DelicateLayers = std::map<NodeId, const char*>;

// For each subgraph.
std::vector<DelicateLayers> find_delicate_layers(const Model& model);

// For each tensor, whether a logarithm magnifies the errors in its small values.
std::vector<bool> find_magnified_tensors(const Subgraph& graph);
inline constexpr const char* kMagnified = "a logarithm magnifies the errors in its small results";

}  // namespace pare
