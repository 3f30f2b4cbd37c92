#pragma once

#include "graph/ops.h"

// For ops whose kernels in stock LiteRT have int32, but not int64.
namespace pare {

// Whether the node that makes `first` is sure to give the same on operands that are cut to int32,
// as it is on sizes and indices.
bool fits_in_32_bits(Wire first);

// The outputs of the node that makes `first`, for any values, from ops that stock has in int64.
// Fails if there is no way.
Wires in_64_bit_ops(Wire first);

}  // namespace pare
