#pragma once

#include <string>

#include "graph/ops.h"

namespace pare {

// `matmul`, for integers too.
Wire product(Wire a, Wire b, bool transpose_a, bool transpose_b);

// On one or two operands. The equation must have "->".
Wire einsum(std::string equation, const Wires& inputs);

}  // namespace pare
