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

}  // namespace pare
