#pragma once

#include <vector>

#include "pruning/allocation.h"
#include "pruning/selection.h"

// Which layers may become two factors, how wide those are, and what they are expected to gain.
namespace pare {

// For each layer, the width of its factors, or 0 if it is to stay whole. The factors have as many
// weights as the layer, and more as far as the model's multiplies may grow by `extra_multiplies`,
// a share.
std::vector<int64_t> factor_widths(const Model& model, const std::vector<PrunableLayer>& layers,
                                   double extra_multiplies);

// Whether factors of that width have a chance to beat the whole layer at this sparsity.
bool may_gain_by_factors(const PatchLayer& layer, int64_t width, double sparsity);

// The curve of a layer that is factored wherever that loses less, from that of the whole layer.
Sensitivity with_factors(Sensitivity whole, const PatchLayer& layer, int64_t width);

}  // namespace pare
