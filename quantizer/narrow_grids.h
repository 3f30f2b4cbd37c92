#pragma once

#include "quantizer/grid.h"

namespace pare {

// A centred grid for weights that have only the few steps in `limits`. Clipping the largest is then
// worth much, so it has the least squared error, weighted by `importance` if that is not empty.
// For a block, the scale is a multiple of `unit`, which is 0 otherwise.
Grid narrow_grid(std::span<const float> weights, std::span<const float> importance,
                 IntegerRange limits, float unit);

// The unit for the blocks of a row. Every runtime reads its multiples exactly, and Pare's can run
// such a row on the kernels for int8, which are several times as fast as those for blocks.
float block_unit(std::span<const float> row, IntegerRange limits);

}  // namespace pare
