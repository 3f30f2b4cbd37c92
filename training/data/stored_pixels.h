#pragma once

#include <optional>

#include "training/data/input_adapter.h"
#include "training/data/npy.h"

namespace pare {

// Tells pixels, which still need scaling, from values that the input takes as they are. People
// store pixels in any type, so this goes by the values in some of the rows.
//
// Returns what the array's values are multiplied by to give pixels from 0 to 255, or nothing if
// they are no pixels. Fails where they could be either.
std::optional<float> pixel_gain(const NpyFile& array, const InputAdapter& adapter);

}  // namespace pare
