#pragma once

#include "graph/targets/target.h"

namespace pare {

// What the sparse kernel of Pare's own delegate wants of `prune`.
SparseKernelRules hexagon_sparse_kernels();

}  // namespace pare
