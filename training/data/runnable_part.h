#pragma once

#include "runtime/model/model.h"

namespace pare {

// The model itself if Pare can run it. Otherwise its main graph without the nodes that Pare cannot
// run, such as custom ops: what they gave becomes inputs, and the floats that they read become
// outputs. Two models that differ only in their weights get the same inputs and outputs.
Model runnable_part(const Model& model);

}  // namespace pare
