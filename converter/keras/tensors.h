#pragma once

#include "graph/ops.h"

// Steps that several layers and ops take.
namespace pare::keras {

// The scores with those hidden where `mask` is false, so that a softmax gives them 0.
Wire hidden_where_false(Wire scores, Wire mask);
// With further axes of size 1 at the end, up to `rank`.
Wire with_trailing_axes(Wire x, int rank);
// The sizes of those axes of `x`, for `reshape_to_sizes`.
std::vector<Operand> sizes_of(Wire x, int begin, int end);
// Their product.
Wire size_across(Wire x, int begin, int end);
// Each element along the axis, `times` times in a row.
Wire repeated(Wire x, int axis, int32_t times);
Wire flipped(Wire x, int axis);
// Scaled to a Euclidean norm of 1, unless the sum of the squares is below `least`.
Wire unit_length(Wire x, const Ints& axes, double least);
// All in the one type that holds each.
Wires promoted(Wires values);

}  // namespace pare::keras
