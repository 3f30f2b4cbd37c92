#pragma once

#include <vector>

#include "pruning/layer_loss.h"
#include "pruning/masks.h"
#include "training/data/deadline.h"

// The product of two sparse matrices comes closer to a dense one than a single one does that has as
// many non-zero weights (double sparse factorization: Boža and Macko, 2025).
namespace pare {

// A layer's weights as second * first.
struct Factors {
  // [width, fan_in]
  Matrix first;
  // [outputs, width]
  Matrix second;
  // Of the `width` inner channels.
  std::vector<float> inner_bias;

  int64_t width() const { return first.rows; }
  int64_t non_zeros() const;
  Matrix joined(int threads) const { return product(second.view(), first.view(), threads); }
};

// Two masks have far more to try than one: twice the steps lower the loss by about 7%. Under a
// deadline the solver takes as many as fit, up to the most. With under the fewest it gains nothing.
inline constexpr int kFewestFactorSteps = 30;
inline constexpr int kUsualFactorSteps = 240;
inline constexpr int kMostFactorSteps = 2000;
// One of them takes about as long as this many for the whole layer.
inline constexpr double kCostOfFactorStep = 2.5;

// Factors with `non_zeros` weights between them, and little loss. Their inner channels vary about
// equally, around 0 for inputs whose mean is `mean_patch`, so they can share one 8-bit grid.
Factors factor(const LayerLoss& loss, const std::vector<float>& mean_patch, const PatchLayer& layer,
               const Pattern& pattern, int64_t width, int64_t non_zeros, int threads,
               Deadline deadline);

}  // namespace pare
