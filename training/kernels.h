#pragma once

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/window.h"
#include "training/matrix.h"

// The loops that training spends its time in. Each runs on one thread, with the widest vectors that
// the CPU has.
namespace pare {

// c += a * b, where c is row-major with rows `c_step` apart.
void add_product(const MatrixView& a, const MatrixView& b, float* c, int64_t c_step);

// y += the depthwise convolution of x, for a geometry with as many outputs as inputs.
void add_depthwise(const Geometry& geometry, const float* x, const float* weights, float* y);
// Adds to the gradients of its input and of its weights, unless they are null.
void add_depthwise_gradients(const Geometry& geometry, const float* x, const float* weights,
                             const float* dy, float* dx, float* dweights);

// Sets each row of y to `row`.
void repeat_row(const float* row, int64_t columns, int64_t rows, float* y);
// Adds each row of x to `sums`.
void add_rows(const float* x, int64_t columns, int64_t rows, float* sums);

void apply_clamp(Clamp clamp, float* y, int64_t count);
// Zeroes dy wherever the clamped value y lies on a bound.
void gate_by_clamp(Clamp clamp, const float* y, float* dy, int64_t count);

}  // namespace pare
