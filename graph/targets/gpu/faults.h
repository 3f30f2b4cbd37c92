#pragma once

#include "graph/targets/table.h"

namespace pare {

// What the newer accelerator gets wrong in a node that it takes.
std::optional<Caution> gpu_fault(const NodeFacts& facts);

}  // namespace pare
