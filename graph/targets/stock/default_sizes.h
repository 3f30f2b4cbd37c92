#pragma once

#include "runtime/model/model.h"

namespace pare {

// Stock prepares a graph at its default sizes before a program can resize it, and `verify` runs it
// there. This gives the dynamic axes of the main graph small defaults at which every node is valid
// and no tensor is empty: 1 where that works, but 16 for a U-Net that halves its image four times.
// If it finds none, the defaults stay as they are.
void choose_default_sizes(Model& model);

}  // namespace pare
