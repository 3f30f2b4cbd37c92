#pragma once

#include "runtime/model/model.h"

namespace pare {

// A dense layer may flatten its input. With dynamic activations, the default delegate of TensorFlow
// 2.19 then applies the wrong grids. This puts a RESHAPE before each such layer.
void flatten_before_dynamic_layers(Model& model);

}  // namespace pare
