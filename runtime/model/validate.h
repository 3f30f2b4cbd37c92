#pragma once

#include "runtime/model/model.h"

namespace pare {

// Checks all that holds whatever the ops are: indices, sizes, quantization, sparse layouts and the
// order of nodes. Code that gets a validated model indexes it freely. Shape inference checks ops.
void validate(const Model& model);

}  // namespace pare
