#pragma once

#include "quantizer/placement.h"

namespace pare {

// A layer whose output only one other node reads, by way of ops that commute with scaling.
struct LayerPair {
  NodeId maker;
  NodeId reader = kAbsent;
  // The tensors between them, each with the index that the maker's first channel has in it.
  std::vector<std::pair<TensorId, int64_t>> path = {};

  // Nothing unless both are quantized layers whose weights may change.
  static std::optional<LayerPair> from(const Subgraph& graph, const NodeRecipes& recipes,
                                       const std::vector<std::vector<NodeId>>& consumers,
                                       NodeId maker);
};

}  // namespace pare
