#pragma once

#include "graph/ops.h"

namespace pare {

// Stock has next to no arithmetic on complex64, so that is done on two float tensors of one shape.
// `of` sees through `joined`, whose nodes therefore stay only where a complex value leaves a graph.
struct ComplexParts {
  Wire real;
  // Absent if it is known to be zero.
  Wire imaginary;

  static ComplexParts of(Wire complex);
  Wire joined() const;

  Wire imaginary_or_zeros() const;
  ComplexParts conjugate() const { return {real, imaginary ? -imaginary : Wire()}; }
  // Does the same to both parts, which is right for a function that is linear and real.
  template <typename Function>
  ComplexParts map(const Function& function) const {
    return {function(real), imaginary ? function(imaginary) : Wire()};
  }
};

// Whether the nodes that make this complex64 tensor only join two parts.
bool is_joined(Wire complex);

// Zeros in the shape of `x`.
Wire zeros_like(Wire x);

}  // namespace pare
