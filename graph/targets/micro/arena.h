#pragma once

#include "graph/targets/target.h"

namespace pare {

// What the op's kernel keeps for each node, with its options: a column of the table in target.cc.
size_t micro_bytes_per_node(Op op);

// For TFLite Micro's portable kernels, with 64-bit pointers. The table must take every node.
std::optional<Arena> micro_arena(const Model& model);

}  // namespace pare
