#pragma once

#include "graph/ops.h"

namespace pare {

// A reshape that leaves its first size to -1, so that it stays right when the batch is resized.
// `shape` has at most one dynamic size.
inline Wire reshape_with_free_first_size(Wire x, Shape shape) {
  if (shape != x.shape() && !shape.empty() && element_count(shape) > 0) shape[0] = kDynamic;
  return reshape(x, shape);
}

}  // namespace pare
