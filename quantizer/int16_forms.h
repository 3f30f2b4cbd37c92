#pragma once

#include "quantizer/options.h"

namespace pare {

// Rewrites nodes that are to be int16, where stock lacks that, into ones that it has. GELU becomes
// its usual approximation, which is within 0.001 of it; all others stay equal.
void prepare_for_int16(Model& model, const QuantizeOptions& options);

}  // namespace pare
