#pragma once

#include <vector>

#include "pruning/linear_algebra.h"
#include "training/moments.h"

namespace pare {

// A symmetric matrix as diag(scales) * unit * diag(scales), where `unit` has a diagonal near 1.
struct Curvature {
  std::vector<float> scales;
  Eigenbasis unit;
  // How strongly weights are pulled towards their starting values, where 1 equals the loss's pull.
  float ridge = 0;

  // What the samples may not have shown.
  struct Doubt {
    // For each element of the diagonal, the least that it is taken to be. May be empty.
    std::vector<float> variances;
    // Added to each, as a share of their mean.
    double prior;
  };
  // Small scales are raised against the mean of the first `comparable` ones.
  static Curvature of(BlockDiagonal symmetric, int64_t comparable, const Doubt& doubt = {});
  // The same for the mean of x x' over the rows x. Where there are many long rows, columns that
  // are far apart count as unrelated, which keeps the cost linear in their number.
  static Curvature of_rows(const MatrixView& rows, int64_t comparable, const Doubt& doubt,
                           int threads);

  // Whether `unit` has an eigenvector for each dimension.
  bool is_complete() const { return unit.values.size() == scales.size(); }
};

// The mean of x x'.
Matrix second_moments(const Moments& moments);

std::vector<float> diagonal_of(const BlockDiagonal& symmetric);

}  // namespace pare
