#pragma once

#include <vector>

#include "training/matrix.h"

namespace pare {

// A matrix that is zero but for these blocks, each below and to the right of the one before.
struct BlockDiagonal {
  std::vector<Matrix> blocks;

  std::vector<MatrixView> view() const;
  std::vector<MatrixView> transposed() const;
};

Matrix product(const MatrixView& a, const std::vector<MatrixView>& blocks, int threads);
Matrix product(const std::vector<MatrixView>& blocks, const MatrixView& b, int threads);

// The time to decompose a block grows with the cube of its width. This one takes about a second.
inline constexpr int64_t kWidestEigenBlock = 1300;

// A positive semidefinite matrix as vectors' * middle * vectors, where `middle` is diagonal or
// tridiagonal.
struct Decomposition {
  // Orthonormal, and one per row. Those whose value is zero may be left out.
  BlockDiagonal vectors;
  // The diagonal of `middle`.
  std::vector<float> values;
  // Empty, or for each value the element of `middle` that is to its left.
  std::vector<float> couplings;

  // Into eigenvectors.
  static Decomposition diagonal(const BlockDiagonal& symmetric);
  // By Householder's reflections, which take a seventh of the time.
  static Decomposition tridiagonal(const BlockDiagonal& symmetric);
  // The diagonal one of rows' * rows, at a cost that is linear in the columns. It is for few, long
  // rows.
  static Decomposition of_rows(const Matrix& rows);

  bool is_diagonal() const { return couplings.empty(); }
  // Divides each column by `middle` times that column's factor, with `shift` added to the diagonal.
  Matrix divide(Matrix columns, const std::vector<float>& factors, float shift) const;
};

// Multiplies the diagonal by 1 + `share`, and adds a trace, so that a positive semidefinite matrix
// becomes positive definite.
void raise_diagonal(Matrix& symmetric, float share);

// A positive definite matrix, factored for dividing by it.
class Cholesky {
 public:
  explicit Cholesky(Matrix symmetric);
  // The x for which x * symmetric = rows.
  Matrix divide(Matrix rows) const;

 private:
  Matrix factor_;
};

// The x for which x * square' = rows.
Matrix divide(Matrix rows, const Matrix& square);

}  // namespace pare
