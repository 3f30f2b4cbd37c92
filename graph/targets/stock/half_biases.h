#pragma once

#include "runtime/model/model.h"

namespace pare {

// In TensorFlow 2.19, the default delegate reads a convolution's bias as float16 if its weights
// are, whatever the file says. This stores such biases in float16 too. A layer whose bias is too
// large for that gets float32 weights. The weights must be dense.
void match_biases_to_half_weights(Model& model);

}  // namespace pare
