#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/data_type.h"

namespace pare {

// A dimension that is known only when the model runs.
inline constexpr int32_t kDynamic = -1;

using Shape = std::vector<int32_t>;

inline int rank_of(const Shape& shape) { return static_cast<int>(shape.size()); }
bool is_static(std::span<const int32_t> shape);

// kDynamic if any dimension is. Fails past limits::kTensorBytes elements.
int64_t element_count(std::span<const int32_t> shape);
// The product of the dimensions from `begin` up to `end`.
int64_t element_count(const Shape& shape, int begin, int end);
// Fails for a dynamic shape, and past limits::kTensorBytes.
size_t byte_count(DataType type, const Shape& shape);

// Narrows a computed size to a dimension; fails if it is negative or too large.
int32_t to_dimension(int64_t size);
// Maps an axis that may count from the end to [0, rank).
int normalize_axis(int64_t axis, int rank);
// The dimension that both describe; fails if they are static and differ.
int32_t merge_dimensions(int32_t a, int32_t b);
// Whether the two could be the same once their dynamic dimensions are known.
bool are_compatible(const Shape& a, const Shape& b);
// NumPy's broadcasting rule.
Shape broadcast_shapes(const Shape& a, const Shape& b);
// Distances in elements between neighbours along each axis, in row-major order.
std::vector<int64_t> strides_of(const Shape& shape);

// Such as "[1,?,3]".
std::string to_string(const Shape& shape);

}  // namespace pare
