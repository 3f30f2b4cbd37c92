#pragma once

#include <vector>

#include "pruning/curvature.h"
#include "pruning/masks.h"

namespace pare {

// Looks for the sparse weights with the least loss, by ADMM. With the penalty rho, each step is
//   dense  = argmin loss(W) + <dual, W - sparse> + rho / 2 * |W - sparse|^2
//   sparse = the largest of dense + dual / rho, kept near the size of the starting weights
//   dual  += rho * (dense - sparse)
//
// Steps assume that a change D of the weights costs trace(D' outputs D inputs) / 2. Weights are
// [outputs, fan_in]; any further columns, such as a bias, are never pruned.
class SparseSolver {
 public:
  // The curvatures must outlive the solver.
  SparseSolver(const PatchLayer& layer, const Pattern& pattern, const Matrix& weights,
               const Curvature& outputs, const Curvature& inputs, int threads);

  struct Step {
    // How strongly the dense weights are tied to the sparse ones; 1 equals the loss's own pull.
    float rho;
    // Divides the step. Above 1 for a gradient that is noisy, or whose curvature is not as assumed.
    float caution = 1;
    // If set, the mask is chosen anew.
    std::optional<int64_t> zeros;
  };
  // `gradient` is the loss's at `dense()`.
  void step(const Matrix& gradient, const Step& step);
  // The same for the assumed loss itself, whose minimum is the starting weights.
  void step(const Step& step);
  double assumed_loss() const;

  Matrix dense() const { return unscaled(dense_); }
  Matrix sparse() const { return unscaled(sparse_); }

 private:
  Matrix unscaled(Matrix scaled) const;
  Matrix to_eigenbasis(const Matrix& scaled) const;
  Matrix from_eigenbasis(const Matrix& rotated) const;
  float gain_for_mask() const;
  void project(const std::optional<int64_t>& zeros);

  PatchLayer layer_;
  Pattern pattern_;
  const Curvature& outputs_;
  const Curvature& inputs_;
  int threads_;
  // These are scaled so that each weight has the same curvature.
  Matrix start_;
  Matrix dense_;
  Matrix sparse_;
  Matrix dual_;
  float rho_ = 1;
  // The ridge pulls towards the starting weights times this: see `gain_for_mask`.
  float gain_ = 1;
  // The zeros of the starting weights stay.
  Mask start_mask_;
  Mask mask_;
  // For each row, the greatest magnitude of a weight, not scaled.
  std::vector<float> limits_;
};

}  // namespace pare
