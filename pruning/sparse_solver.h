#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "pruning/curvature.h"
#include "pruning/masks.h"
#include "training/data/deadline.h"

namespace pare {

// Looks for the sparse weights with the least loss, by ADMM. With the penalty rho, each step is
//   dense  = argmin loss(W) + rho / 2 * |W - sparse + dual|^2
//   sparse = the largest of dense + dual
//   dual  += dense - sparse
// Weights are [outputs, fan_in], and each is measured by the loss's curvature along it.
class SparseSolver {
 public:
  SparseSolver(const PatchLayer& layer, const Pattern& pattern, const Matrix& start, int threads);

  // From now on the zeros of the start stay, and no weight grows far beyond its largest ones.
  void keep_near_start();

  struct Step {
    // How strongly the dense weights are tied to the sparse ones; 1 equals the loss's own pull.
    float rho;
    // If set, the mask is chosen anew.
    std::optional<int64_t> zeros;
    // The dual also moves this far before the sparse weights do. From 0 to 1, that turns ADMM into
    // the splitting of Peaceman and Rachford.
    float relaxation = 0;
  };
  // `gradient` is the loss's at `dense()`. From there, a change D is taken to add
  // trace(D' outputs D inputs) / 2 to what the gradient says. One of the two may be tridiagonal.
  void step(Matrix gradient, const Curvature& outputs, const Curvature& inputs, const Step& step);

  const Matrix& dense() const { return dense_; }
  const Matrix& sparse() const { return sparse_; }
  // The share of the kept weights that the last choice of a mask brought in.
  double churn() const { return churn_; }

 private:
  void choose_mask(const Curvature& outputs, const Curvature& inputs, int64_t zeros);
  void project();

  PatchLayer layer_;
  Pattern pattern_;
  int threads_;
  Matrix dense_;
  Matrix sparse_;
  Matrix dual_;
  Mask mask_;
  double churn_ = 0;
  // Empty unless the weights keep near the start.
  Mask start_mask_;
  // For each row, the greatest magnitude of a weight.
  std::vector<float> limits_;
};

// Runs up to `steps` steps of a solver, whose mask should move freely at a `progress` of 0 and come
// to rest by 1. In the last steps it is fixed. Steps are skipped to meet the deadline. Returns how
// many were taken.
int anneal(int steps, Deadline deadline,
           const std::function<void(double progress, bool mask_moves)>& take);

}  // namespace pare
