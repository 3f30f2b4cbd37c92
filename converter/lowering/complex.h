#pragma once

#include "converter/lowering/call.h"

namespace pare {

// Applies the node's rule. A rule knows only real numbers, so where the node moves, adds,
// multiplies or divides complex ones, it is applied to their parts.
Lowered apply_rule(const Rule& rule, const Call& call);

}  // namespace pare
