#pragma once

#include "graph/ops.h"

namespace pare::keras {

// Zuiderveld's CLAHE, on images with values from 0 to 255. Each tile of the grid equalizes its
// clipped histogram, and a pixel blends the mappings of the four nearest tiles.
Wire equalize_adaptively(Wire images, const Ints& grid, double clip_limit);

}  // namespace pare::keras
