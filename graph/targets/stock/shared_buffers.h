#pragma once

#include "runtime/model/model.h"

namespace pare {

// Stock's own kernels let a reshape share its operand's memory, and let arithmetic overwrite an
// operand that nothing else reads. In a chain of those it counts only the readers at the two ends,
// and so may overwrite a tensor in between that is still needed. This copies the operand of each
// node that would.
void protect_shared_buffers(Subgraph& graph);
void protect_shared_buffers(Model& model);

}  // namespace pare
