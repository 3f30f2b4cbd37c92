#pragma once

#include "quantizer/grid.h"

namespace pare {

// A centred grid for weights that have only the few steps in `limits`. Clipping the largest is then
// worth much, so it has the least squared error, weighted by `importance` if that is not empty.
// The scale `of_block` is one that every runtime reads exactly.
Grid narrow_grid(std::span<const float> weights, std::span<const float> importance,
                 IntegerRange limits, bool of_block);

}  // namespace pare
