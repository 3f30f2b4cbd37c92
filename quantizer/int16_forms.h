#pragma once

#include "runtime/model/model.h"

namespace pare {

// Rewrites ops that stock lacks in int16 into ones that it has. GELU becomes its usual
// approximation, which is within 0.001 of it; all others stay equal.
void prepare_for_int16(Model& model);

}  // namespace pare
