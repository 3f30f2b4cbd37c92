#pragma once

#include "graph/ops.h"

// TFLite has no erf. It is nearly always part of a GELU, so it stays one node until rewrites have
// had the chance to see that, and is spelled out only then.
namespace pare {

// A stand-in node, or a constant.
Wire error_function(Wire x);
bool is_error_function(Wire result);
// In builtin ops, to within a millionth of its value.
Wire spell_out_error_function(Wire x);

// 1 - erf(x), with the digits of its tail.
Wire complementary_error_function(Wire x);
// The `x` from which that made `result`, or an absent wire.
Wire complement_argument(Wire result);

// By Horner's rule. There are two coefficients or more, the highest first.
Wire polynomial(Wire x, std::initializer_list<double> coefficients);

}  // namespace pare
