#pragma once

#include "graph/ops.h"
#include "runtime/ops/slice.h"

namespace pare {

// A rewrite. If a node has more axes than stock LiteRT runs it at, or broadcasts over, gives its
// outputs from nodes of lower rank. Fails if there is no way.
Wires with_legal_axes(Wire first);
// The same for a lower limit, of four axes or more. The op must have a row in stock's table.
Wires within_axes(Wire first, int most_axes);

// What the SLICE or STRIDED_SLICE that makes `result` takes from each axis.
std::vector<AxisSlice> axis_slices(Wire result);

}  // namespace pare
