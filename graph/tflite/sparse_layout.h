#pragma once

#include <vector>

#include "runtime/model/model.h"

namespace pare {

// A layout of TFLite's sparse format: dense levels, one compressed level, then dense blocks.
struct SparseLayout {
  // The size of a block along the first and the last axis.
  int32_t block_rows = 1;
  int32_t block_columns = 1;
  bool compresses_first_axis = false;
  // Of the stored values, their indices and the segments.
  size_t bytes = 0;
};

// `needed` has one entry per element of `shape`, whose rank is at least 2: 1 if it must be stored.
SparseLayout smallest_layout(const std::vector<uint8_t>& needed, const Shape& shape,
                             size_t element_size);

// A sparse constant without name or quantization.
Tensor encode(const Array& values, const std::vector<uint8_t>& needed, const SparseLayout& layout);

}  // namespace pare
