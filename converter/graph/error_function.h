#pragma once

#include "converter/graph/ops.h"

// TFLite has no erf. It is nearly always part of a GELU, so it stays one node until rewrites have
// had the chance to see that, and is spelled out only then.
namespace pare {

// A stand-in node, or a constant.
Wire error_function(Wire x);
bool is_error_function(Wire result);
// In builtin ops, to within 5e-7.
Wire spell_out_error_function(Wire x);

}  // namespace pare
