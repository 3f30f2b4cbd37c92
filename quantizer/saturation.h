#pragma once

#include "quantizer/calibration.h"
#include "quantizer/placement.h"

namespace pare {

// Masks use -1e4 and beyond, which a later scaling of the scores may bring down to this.
inline constexpr float kLeastSentinel = 1000;

// For each float operand, the interval to which it can be clamped without changing what the model
// gives on the samples, as far as 8 bits can tell. An end that cannot be clamped is infinite.
class Saturation {
 public:
  Saturation(const Subgraph& graph, const NodeRecipes& recipes,
             const std::vector<TensorStatistics>& statistics);

  Range of_operand(NodeId node, size_t slot) const { return operands_[node][slot]; }
  // What suits all readers.
  Range of_tensor(TensorId id) const { return tensors_[id]; }

 private:
  std::vector<std::vector<Range>> operands_;
  std::vector<Range> tensors_;
};

}  // namespace pare
