#pragma once

#include "quantizer/plan.h"

namespace pare {

// A layer's input and bias set a least scale for its smallest rows of weights, so layers that share
// weights could round them differently, and need a copy each. These shares lift all such rows to
// one scale. They are by layer, and only for those that need one.
std::map<NodeId, float> shares_for_equal_weights(const Subgraph& graph, const Plan& plan);

}  // namespace pare
