#pragma once

#include "quantizer/placement.h"

namespace pare {

// All that is decided about a float graph before any weight is rounded.
struct Plan {
  NodeRecipes recipes;
  // By tensor, for each activation that is stored in 8 bits somewhere.
  std::vector<std::optional<Grid>> grids;
  // Outputs whose grid is too fine for stock's kernel. It writes on this one, and readers convert.
  std::map<TensorId, Grid> detours;
  // Softmaxes that give only small values. They write int16, and readers convert that to a grid
  // that is finer than the fixed one of 8 bits.
  std::set<NodeId> fine_softmaxes;
  // Constants that nodes of several kinds read, all on this grid, so that they are stored once.
  std::map<TensorId, Grid> shared_constants;
  // For layers that share their weights: see LayerFormat::least_scale_share.
  std::map<NodeId, float> least_scale_shares;
  // The types of the graph's inputs and outputs, in order.
  std::vector<DataType> input_types;
  std::vector<DataType> output_types;
  bool per_channel = false;
  bool sparse = false;
  QuantizingRules rules;
  std::vector<std::string> warnings;

  bool has_channel_scales(const Subgraph& graph, NodeId layer) const;

  // `measured` has a range for each tensor, or is empty if there are no samples. Ranges come from
  // the options and FakeQuant nodes first, then from `measured`, then from the ops themselves.
  // Fails, naming the tensors, if that leaves some without.
  static Plan make(const Subgraph& graph, NodeRecipes recipes, const std::vector<Range>& measured,
                   const QuantizeOptions& options);
};

}  // namespace pare
