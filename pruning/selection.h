#pragma once

#include <string>
#include <vector>

#include "training/layer.h"

namespace pare {

// A weight tensor of the main graph that can be pruned.
struct PrunableLayer {
  // That of the first node.
  std::string name;
  TensorId weights;
  // More than one where weights are shared, as in an unrolled RNN.
  std::vector<NodeId> nodes;
  PatchLayer layer;
  // Of all the nodes.
  int64_t multiplies;

  int64_t size() const { return element_count(layer.weight_shape); }
  // Whether the pattern fits the name of a node or of the weights.
  bool matches(const Subgraph& graph, const std::string& pattern) const;
  Matrix read(const Subgraph& graph) const;
  void write(Subgraph& graph, const Matrix& values) const;
};

// All convolutions and dense layers with constant weights of any type, in the order in which they
// run.
std::vector<PrunableLayer> all_layers(const Subgraph& graph);

struct LayerChoice {
  // Name patterns.
  std::vector<std::string> wanted;
  std::vector<std::string> skipped;
  // Whether all layers but the depthwise ones, the first and the last are wanted too.
  bool with_usual = true;
  // If not empty, the weights of the layers that count as usual instead.
  std::vector<TensorId> usual;
};

// In the order in which they run. Fails if a pattern matches nothing, if nothing is left, or if a
// layer's weights are not plain float32.
std::vector<PrunableLayer> select_layers(const Subgraph& graph, const LayerChoice& choice);

}  // namespace pare
