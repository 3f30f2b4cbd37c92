#pragma once

#include "quantizer/calibration.h"
#include "quantizer/channel_chain.h"

namespace pare {

// Some of a layer's output channels.
using ChannelPart = std::vector<int64_t>;

// A chain's channels, part by part.
struct ChainParts {
  ChannelChain chain;
  std::vector<ChannelPart> parts;
};

// Gives each part its own layers, and joins the parts before the chain's mixer, whose weights take
// their new order. `recipes` and `ranges` follow the graph.
void apply_splits(const std::vector<ChainParts>& splits, Subgraph& graph, NodeRecipes& recipes,
                  std::vector<Range>& ranges);

}  // namespace pare
