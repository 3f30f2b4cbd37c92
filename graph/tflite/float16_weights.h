#pragma once

#include <vector>

#include "runtime/model/model.h"

namespace pare {

// Lets a float16 model be pruned and trained in float32, and still be saved in float16.
class Float16Weights {
 public:
  // Replaces each DEQUANTIZE of a float16 constant by its result.
  static Float16Weights widen(Subgraph& graph);
  // Rounds those results to float16 again, and puts the nodes back. Tensor ids must be unchanged.
  // If there were any, matrices and filters that have been added since become float16 too.
  void narrow(Subgraph& graph) const;

 private:
  std::vector<Node> removed_;
  TensorId first_added_ = 0;
};

}  // namespace pare
