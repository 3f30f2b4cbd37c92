#pragma once

#include <cstdint>
#include <vector>

#include "runtime/base/array.h"

namespace pare {

// One level of the tree that locates a sparse tensor's stored values.
struct SparseLevel {
  bool compressed = false;
  int32_t dense_size = 0;
  // Under parent p, a compressed level has the coordinates indices[segments[p] .. segments[p + 1]).
  std::vector<int32_t> segments;
  std::vector<int32_t> indices;
};

// TFLite's sparse layout. A tensor of rank n, cut into blocks along k of its axes, has n + k
// levels.
struct Sparsity {
  // The axis of each level. n + j stands for the inside of a block along blocked_axes[j].
  std::vector<int32_t> order;
  std::vector<int32_t> blocked_axes;
  std::vector<SparseLevel> levels;
};

// Fails unless the layout fits `shape` and locates exactly `stored_count` values.
void validate_sparsity(const Sparsity& sparsity, const Shape& shape, size_t stored_count);

// Expands validated sparse values. What is not stored becomes zero bytes, whatever the zero point.
void densify_values(const Sparsity& sparsity, const Shape& shape, size_t element_size,
                    const std::byte* stored, std::byte* dense);

// The bytes per entry, 1, 2 or 4, that a file needs for a list of segments or indices.
size_t index_width(const std::vector<int32_t>& values);

}  // namespace pare
