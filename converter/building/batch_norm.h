#pragma once

#include "graph/ops.h"

namespace pare {

// In the form that rewrites fold into the layer before it, where that keeps enough digits.
Wire batch_norm(Wire x, Wire mean, Wire variance, Wire gain, Wire offset, float epsilon);

}  // namespace pare
