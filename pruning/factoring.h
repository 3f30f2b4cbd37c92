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

// For each layer, the width of its factors, or 0 if it is to stay whole. The factors have as many
// weights as the layer, and more as far as the model's multiplies may grow by `extra_multiplies`,
// a share.
std::vector<int64_t> factor_widths(const Model& model, const std::vector<PrunableLayer>& layers,
                                   double extra_multiplies);
// The weights of such factors, over those of the layer.
double growth_at(const PatchLayer& layer, int64_t width);

// Factors with `non_zeros` weights between them, and little loss. Their inner channels vary about
// equally, around 0 for inputs whose mean is `mean_patch`, so they can share one 8-bit grid.
Factors factor(const LayerLoss& loss, const std::vector<float>& mean_patch, const PatchLayer& layer,
               const Pattern& pattern, int64_t width, int64_t non_zeros, int threads,
               Deadline deadline);

}  // namespace pare
