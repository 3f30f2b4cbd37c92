#pragma once

#include "quantizer/placement.h"

namespace pare {

// Layers that keep channels apart, the first of which makes them, and the layer that mixes them.
// Nothing else reads these channels, so they may change places.
struct ChannelChain {
  std::vector<NodeId> makers;
  NodeId mixer;
  // From the first maker's output to the mixer's input.
  std::vector<TensorId> tensors;

  // In the order of their first makers. All of their layers' weights may change.
  static std::vector<ChannelChain> all_in(const Subgraph& graph, const NodeRecipes& recipes);
};

}  // namespace pare
