#pragma once

#include "training/data/samples.h"

namespace pare {

// A row of padding has no variance, so a normalization's inverse root is huge there, and takes up
// its whole grid. The row is multiplied to zeros whatever that value is. So where the samples show
// such rows, this bounds the variance from below, well under that of any other row.
void put_floors_under_variances(Model& model, const Samples& samples, int threads);

}  // namespace pare
