#pragma once

#include <functional>

#include "quantizer/calibration.h"
#include "quantizer/placement.h"

// What 8 bits cannot hold. A region between layers has few multiplies, so if one of its nodes needs
// floats, the whole of it stays in float at little cost.
namespace pare {

// Normalizations, attention, indices and what a logarithm magnifies. In a transformer that leaves
// the layers alone in integers.
void keep_regions_float_by_structure(const Subgraph& graph, NodeRecipes& recipes);

// Parts of unlike sizes, outlier channels, large offsets and probabilities that are all small.
// Without `allow_float`, only float outputs are joined in float.
void keep_regions_float_by_samples(const Subgraph& graph, NodeRecipes& recipes,
                                   const std::vector<TensorStatistics>& statistics,
                                   const QuantizeOptions& options);

// If the node joins parts on one grid, which is far too coarse for one of them: that part, and the
// widest.
std::optional<std::pair<TensorId, TensorId>> mixed_parts(
    const Subgraph& graph, const Node& node, const std::function<Range(TensorId)>& range_of);

}  // namespace pare
