#pragma once

#include "runtime/model/model.h"

namespace pare {

// The multiplications in a convolution or matrix product, at the declared shapes and counting zero
// weights and padding too. Zero for any other op. All of these have their weights as operand 1.
int64_t multiplies_of(const Subgraph& graph, const Node& node);

}  // namespace pare
