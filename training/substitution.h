#pragma once

#include <functional>

#include "training/matrix.h"

// Triangular systems with many right-hand sides, one in each column. They are halved again and
// again, which turns nearly all of the work into matrix products.
namespace pare {

// Gets a row's index and its sums, and writes its values.
using RowSolver = std::function<void(int64_t row, const float* sums, float* values)>;

// Makes a matrix of values from its last row to its first. The sums of row k are those of
// square[k][j] * values[j] over all later j.
Matrix substitute_backward(const MatrixView& square, int64_t columns, const RowSolver& solve);

// The x for which triangle * x = right. The other side of the diagonal is not read.
Matrix solve_upper(const MatrixView& triangle, const Matrix& right);
Matrix solve_lower(const MatrixView& triangle, const Matrix& right);

// For each column, the sum of the two matrices' products.
std::vector<float> column_products(const Matrix& a, const Matrix& b);

}  // namespace pare
