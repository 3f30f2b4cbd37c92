#pragma once

#include <optional>

#include "runtime/ops/arithmetic.h"

namespace pare {

// Whether the op applies one function to each element of its only input.
bool is_unary(Op op);

// The bounds of RELU and its kin. Nothing for any other op.
std::optional<Clamp> rectifier_bounds(Op op);

// All that a unary op on 8-bit tensors does.
ByteTable unary_table(const OpContext& context);

}  // namespace pare
