#pragma once

#include "runtime/model/model.h"

namespace pare {

// Makes the metadata entries that describe a model's nodes and tensors true again after a change.
// It adds no entry, and leaves all others alone.
void update_structure_metadata(Model& model);

}  // namespace pare
