#pragma once

#include <string>
#include <vector>

#include "runtime/model/model.h"

namespace pare {

struct XnnpackTarget {
  // XNNPACK runs these layers sparse only if more than this share of their weights are zero.
  static constexpr double kLeastSparsity = 2.0 / 3;

  // The 1x1 convolutions that XNNPACK's sparse kernels speed up, in the rewritten graph.
  std::vector<NodeId> layers;
  // One line for each node that was rewritten.
  std::vector<std::string> changes;
  // Whether a window moved. The model then needs a refit or fine-tuning against the original.
  bool changes_numbers = false;
};

// Gives strided layers explicit, symmetric padding, and turns global average pooling into a mean,
// wherever that lets XNNPACK run a region sparse. Tensors keep their names, but ids change. Fails
// with the broken rules if no region can qualify.
XnnpackTarget rewrite_for_xnnpack(Model& model);

}  // namespace pare
