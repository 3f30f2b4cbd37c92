#pragma once

#include "converter/graph/ops.h"

namespace pare {

// The same result from nodes of low rank, for an op whose LiteRT kernel has a limit on that. Fails
// if there is no way.
Wire in_fewer_axes(Wire result);

}  // namespace pare
