#pragma once

#include "quantizer/emission.h"

namespace pare {

// Stores the weights of nodes with float activations as their recipes say, in all subgraphs of a
// model whose integer nodes are emitted.
void pack_float_weights(const Plan& plan, Emitted& emitted);

}  // namespace pare
