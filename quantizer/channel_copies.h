#pragma once

#include "quantizer/outlier_channels.h"

namespace pare {

// A dead channel costs its time and bytes anyway. This fills it with a copy of the channel whose
// rounding does the most harm, and lets the layer that mixes the channels read their mean. The
// copies are dithered: their biases differ by parts of a step, so the mean of n has steps of 1/n.
//
// `graph` is `source` after `remove_dead_channels`. A channel that has a zero weight in `source` is
// left alone, as is a layer whose `effects` are not known. `unshrunk` gets the same copies.
// Returns the number of copies.
int copy_sensitive_channels(Subgraph& graph, const Subgraph& source, const NodeRecipes& recipes,
                            std::vector<TensorStatistics>& statistics,
                            std::optional<Unshrunk>& unshrunk);

// Whether that may gain enough to pay for measuring the effects.
bool has_room_for_copies(const Subgraph& graph, const Subgraph& source, const NodeRecipes& recipes);

}  // namespace pare
