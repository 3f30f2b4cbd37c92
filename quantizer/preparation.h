#pragma once

#include "runtime/model/model.h"

namespace pare {

// The same function with all weights as dense float32 constants. Fails for a model whose
// activations are quantized already, and for weights that are not finite.
Model with_float_weights(Model model);

// Rewrites ops that have no 8-bit form into equal ones that have, and gives each layer a bias of
// its own, which calibration can then correct.
void prepare_for_8_bits(Model& model);

}  // namespace pare
