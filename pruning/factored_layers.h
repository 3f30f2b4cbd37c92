#pragma once

#include <map>

#include "pruning/factoring.h"

namespace pare {

// The factors of some layers of a model's main graph. While it is being pruned, the model itself
// has their products, so that it keeps the dense model's nodes.
class FactoredLayers {
 public:
  // The layer must already have the product as its weights.
  void add(const PrunableLayer& layer, Factors factors);
  // Null if the layer is whole.
  const Factors* of(const PrunableLayer& layer) const;

  // With two nodes for each of those layers. The second has the layer's tensors, and all ids stay.
  Model split(Model model) const;
  // Takes the factors, and gives `model` the constants, from a split form of it that was trained.
  void join(const Model& split, Model& model, int threads);

 private:
  // By the id of the layer's weights.
  std::map<TensorId, Factors> factors_;
};

// The two layers that a factored one has become in a split model.
std::vector<PrunableLayer> parts_in(const Model& split, const PrunableLayer& layer);

}  // namespace pare
