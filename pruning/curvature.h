#pragma once

#include <vector>

#include "pruning/linear_algebra.h"
#include "training/moments.h"

namespace pare {

// A symmetric matrix as diag(scales) * unit * diag(scales), where `unit` has a diagonal near 1.
struct Curvature {
  std::vector<float> scales;
  Decomposition unit;
  // How strongly weights are pulled towards their starting values, where 1 equals the loss's pull.
  float ridge = 0;
  // In some direction, the matrix may be this many times what `unit` says.
  float understated = 1;

  // What the samples may not have shown.
  struct Doubt {
    // For each element of the diagonal, the least that it is taken to be. May be empty.
    std::vector<float> variances;
    // Added to each, as a share of their mean.
    double prior;
  };
  // Small scales are raised against their mean.
  static Curvature of(BlockDiagonal symmetric, const Doubt& doubt = {});
  // Columns that are far apart count as unrelated, which keeps the cost linear in their number.
  static Curvature of_wide(const Matrix& symmetric, const Doubt& doubt = {});
  // The same but tridiagonal, for a matrix that serves only one step.
  static Curvature of_passing(const Matrix& symmetric);
  // As `of_wide`, for root' * root.
  static Curvature of_root(const Matrix& root, const Doubt& doubt, int threads);

  // Whether `unit` has a vector for each dimension.
  bool is_complete() const { return unit.values.size() == scales.size(); }
};

double mean_of(const std::vector<float>& values);

// The mean of x x'.
Matrix second_moments(const Moments& moments);

std::vector<float> diagonal_of(const BlockDiagonal& symmetric);

}  // namespace pare
