#pragma once

#include "runtime/model/model.h"

namespace pare {

// For a model whose standard metadata calls its input a picture or sound: names each thing that
// TFLite's Task library would refuse in it, or get wrong.
void warn_of_task_library(const Model& model);

}  // namespace pare
