#pragma once

#include <string>
#include <vector>

#include "training/layer.h"

namespace pare {

// A weight tensor that can be pruned.
struct PrunableLayer {
  // That of the first node.
  std::string name;
  // The subgraph that reads the weights first, which the ids below belong to.
  int32_t graph;
  TensorId weights;
  // More than one where weights are shared, as in an unrolled RNN.
  std::vector<NodeId> nodes;
  PatchLayer layer;
  // Of all the nodes, those in other subgraphs too. One in a loop counts once.
  int64_t multiplies = 0;
  // Of the weights, and of all those nodes.
  std::vector<std::string> names;

  int64_t size() const { return element_count(layer.weight_shape); }
  bool is_in_body() const { return graph != 0; }
  const Subgraph& graph_in(const Model& model) const { return model.subgraphs[graph]; }
  const Node& first_node(const Model& model) const { return graph_in(model).nodes[nodes[0]]; }
  const Tensor& tensor(const Model& model) const { return graph_in(model).tensors[weights]; }
  // Whether the pattern fits one of the names.
  bool matches(const std::string& pattern) const;
  // Whether its float32 weights have more zeros than chance explains.
  bool is_pruned(const Model& model) const;
  Matrix read(const Model& model) const;
  // Also to the weights' copies in other subgraphs.
  void write(Model& model, const Matrix& values) const;
};

// All convolutions and dense layers with constant weights of any type, in the order in which they
// run, those in loops and branches too. The model's shared weights must be numbered.
std::vector<PrunableLayer> all_layers(const Model& model);

struct LayerChoice {
  // Name patterns.
  std::vector<std::string> wanted;
  std::vector<std::string> skipped;
  // Whether all layers but the depthwise ones, the first and the last are wanted too.
  bool with_usual = true;
  // If not empty, the main graph's weights that count as usual instead.
  std::vector<TensorId> usual;
};

// In the order in which they run. Fails if a pattern matches nothing, if nothing is left, or if a
// layer's weights are not plain float32.
std::vector<PrunableLayer> select_layers(const Model& model, const LayerChoice& choice);

}  // namespace pare
