#pragma once

#include <vector>

#include "training/matrix.h"

namespace pare {

// A positive semidefinite matrix as vectors' * diag(values) * vectors.
struct Eigenbasis {
  // One per row.
  Matrix vectors;
  std::vector<float> values;

  static Eigenbasis of(const Matrix& symmetric);
};

// The x for which x * square' = rows.
Matrix divide(Matrix rows, const Matrix& square);

}  // namespace pare
