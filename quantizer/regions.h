#pragma once

#include <map>

#include "quantizer/placement.h"

namespace pare {

// A graph's float activations, in sets that are connected without a layer in between.
class Regions {
 public:
  struct Need {
    std::string reason;
    // Whether the model's inputs and outputs in the region need floats too.
    bool holds_ends = false;
    // Whether its large constants need all of float32.
    bool is_exact = false;
  };

  explicit Regions(const Subgraph& graph);

  // The region of this tensor needs floats. Its first reason stands.
  void mark(TensorId id, const Need& need);
  // So does a region whose layers all have such a region on their other side, like the activation
  // in a transformer's feed-forward part. Its channels can then be scaled on both sides.
  void mark_enclosed();
  bool holds_output(TensorId id) const;

  // Takes the nodes of marked regions out of integers, unless the user chose those.
  void keep_float(NodeRecipes& recipes) const;

 private:
  const Subgraph& graph_;
  // By tensor: the lowest id in its region.
  std::vector<TensorId> regions_;
  std::map<TensorId, Need> needs_;
};

// Whether the node multiplies its one activation by constant weights.
bool is_weighted_layer(const Subgraph& graph, const Node& node);
// Those of `ids` that are float and not constant.
std::vector<TensorId> float_activations(const Subgraph& graph, const std::vector<TensorId>& ids);

}  // namespace pare
