#pragma once

#include "runtime/model/model.h"

namespace pare {

// The same function with all weights as dense float32 constants. Fails for a model whose
// activations are quantized already, and for weights that are not finite.
Model with_float_weights(Model model);

// Gives each layer a bias of its own, which calibration can then correct.
void give_own_biases(Subgraph& graph);

// Does that, and rewrites ops that have no 8-bit form into equal ones that have.
void prepare_for_8_bits(Model& model);

// A float input that is only cast to indices, as Keras's token ids are, becomes int32.
void take_indices_as_integers(Model& model);

}  // namespace pare
