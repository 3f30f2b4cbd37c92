#pragma once

#include <vector>

#include "pruning/selection.h"

namespace pare {

// A model's loops written out step by step for inputs of one size. The trainer needs that, since
// it has no gradients for subgraphs. All steps, and all copies of shared weights, read one tensor.
class Unrolled {
 public:
  // Fails if a loop's length or a branch's condition depends on the values of the inputs. A model
  // without either stays as it is. Its shared weights must be numbered.
  Unrolled(const Model& source, const std::vector<Shape>& input_shapes);

  Model model;

  // The layers, with the ids that their weights have in `model`. Their nodes are not updated.
  std::vector<PrunableLayer> find(std::vector<PrunableLayer> layers) const;
  // Gives the constants of the source the values that they now have in `model`.
  void store_in(Model& source) const;

 private:
  // For each constant of each of the source's subgraphs: its id in `model`, or kAbsent.
  std::vector<std::vector<TensorId>> places_;
};

}  // namespace pare
