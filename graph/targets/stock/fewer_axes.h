#pragma once

#include "graph/ops.h"

namespace pare {

// A rewrite. If a node has more axes than stock LiteRT runs it at, or broadcasts over, gives its
// outputs from nodes of lower rank. Fails if there is no way.
Wires with_legal_axes(Wire first);

}  // namespace pare
