#include "runtime/base/shape.h"

#include <algorithm>
#include <limits>

#include "runtime/base/limits.h"

namespace pare {

bool is_static(std::span<const int32_t> shape) {
  return std::ranges::all_of(shape, [](int32_t dimension) { return dimension >= 0; });
}

int64_t element_count(std::span<const int32_t> shape) {
  int64_t count = 1;  // of the non-zero dimensions, so that any part of the product is bounded too
  for (const int32_t dimension : shape) {
    count *= std::max(dimension, 1);
    if (count > static_cast<int64_t>(limits::kTensorBytes)) {
      fail("a tensor of shape {} is larger than the limit of 2 GiB",
           to_string(Shape(shape.begin(), shape.end())));
    }
  }
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  return is_static(shape) ? count : kDynamic;
}

int64_t element_count(const Shape& shape, int begin, int end) {
  return element_count(std::span(shape).subspan(begin, end - begin));
}

size_t byte_count(DataType type, const Shape& shape) {
  if (!is_static(shape)) fail("the shape {} is not fully known", to_string(shape));
  const size_t bytes = static_cast<size_t>(element_count(shape)) * size_of(type);
  if (bytes > limits::kTensorBytes) {
    fail("a {} tensor of shape {} is larger than the limit of 2 GiB", name_of(type),
         to_string(shape));
  }
  return bytes;
}

int32_t to_dimension(int64_t size) {
  require(size >= 0 && size <= std::numeric_limits<int32_t>::max(), "{} is not a valid size", size);
  return static_cast<int32_t>(size);
}

int normalize_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

int32_t merge_dimensions(int32_t a, int32_t b) {
  require(a == b || a == kDynamic || b == kDynamic, "sizes {} and {} should be equal", a, b);
  return std::max(a, b);
}

bool are_compatible(const Shape& a, const Shape& b) {
  return std::ranges::equal(
      a, b, [](int32_t x, int32_t y) { return x == y || x == kDynamic || y == kDynamic; });
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result(std::max(a.size(), b.size()));
  for (size_t i = 1; i <= result.size(); ++i) {
    const int32_t x = i <= a.size() ? a[a.size() - i] : 1;
    const int32_t y = i <= b.size() ? b[b.size() - i] : 1;
    if (x != y && x != 1 && y != 1 && x != kDynamic && y != kDynamic) {
      fail("shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
    result[result.size() - i] = x == 1 ? y : y == 1 ? x : std::max(x, y);
  }
  return result;
}

std::vector<int64_t> strides_of(const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (int axis = rank_of(shape) - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strides;
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const int32_t dimension : shape) {
    if (text.size() > 1) text += ',';
    text += dimension == kDynamic ? "?" : std::to_string(dimension);
  }
  return text + "]";
}

}  // namespace pare
