#pragma once

#include <string>
#include <vector>

#include "runtime/model/model.h"

namespace pare {

struct XnnpackTarget {
  // The 1x1 convolutions that XNNPACK's sparse kernels speed up, in the rewritten graph.
  std::vector<NodeId> layers;
  // One line for each change to the graph.
  std::vector<std::string> changes;
};

// Gives nodes the forms that let XNNPACK run their region sparse. The model computes what it did,
// unless `may_move_windows` and there is no other way. Tensors keep their names, but ids change.
// Fails with the broken rules if no region can qualify.
XnnpackTarget rewrite_for_xnnpack(Model& model, bool may_move_windows = false);

// For the model as it is saved. Says why, if stock would run no layer of it sparse.
void warn_unless_xnnpack_runs_sparse(const Model& model);

}  // namespace pare
