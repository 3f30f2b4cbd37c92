#pragma once

#include "graph/complex_parts.h"

// Discrete Fourier transforms along the last axis, from the one that stock has: that of real
// values, for a power of two. Any other length is a product with constant matrices.
namespace pare {

// The first `length` / 2 + 1 bins, as complex64. `x` is cut or padded with zeros to `length`.
Wire real_fourier_transform(Wire x, int32_t length);

// The `length` real values that have these bins, of which missing ones are zero.
Wire inverse_real_fourier_transform(const ComplexParts& bins, int32_t length);

// All `length` bins. `z` is cut or padded with zeros to that.
ComplexParts fourier_transform(const ComplexParts& z, int32_t length);
ComplexParts inverse_fourier_transform(const ComplexParts& bins, int32_t length);

}  // namespace pare
