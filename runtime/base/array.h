#pragma once

#include <span>
#include <vector>

#include "runtime/base/buffer.h"
#include "runtime/base/data_type.h"
#include "runtime/base/shape.h"

namespace pare {

// Dense, immutable values in row-major order. Copies share the bytes.
struct Array {
  DataType type = DataType::kFloat32;
  Shape shape;
  Buffer data;

  template <typename T>
  static Array of(Shape shape, std::vector<T> values) {
    require(element_count(shape) == std::ssize(values), "{} values cannot fill shape {}",
            values.size(), to_string(shape));
    return {type_of<T>(), std::move(shape), Buffer::adopt(std::move(values))};
  }
  template <typename T>
  static Array scalar(T value) {
    return {type_of<T>(), {}, Buffer::copy_of(&value, sizeof value)};
  }
  template <typename T>
  static Array vector(std::vector<T> values) {
    const int32_t size = to_dimension(std::ssize(values));
    return of({size}, std::move(values));
  }
  // Copies the texts too, which `of` does not.
  static Array of_strings(Shape shape, std::span<const std::string_view> texts);
  static Array filled(DataType type, Shape shape, double value);

  int64_t size() const { return element_count(shape); }

  template <typename T>
  std::span<const T> as() const {
    if (type != type_of<T>()) {
      fail("expected {} values, found {}", name_of(type_of<T>()), name_of(type));
    }
    return data.as<T>();
  }

  // The same, but strings no longer point into memory that something else owns.
  Array self_contained() const;

  // Converts each value as `convert_values` does. Quantization plays no part.
  Array cast(DataType to) const;

  template <typename T>
  std::vector<T> to_vector() const {
    const Array converted = cast(type_of<T>());
    return {converted.as<T>().begin(), converted.as<T>().end()};
  }
};

// A C cast between any two of bool, the integers and the floats, float16 included. Floats that
// an integer cannot hold saturate at int64's limits and then wrap.
void convert_values(DataType from, const void* source, DataType to, void* target, int64_t count);

float half_to_float(uint16_t half);
// Rounds to the nearest, ties to even.
uint16_t float_to_half(float value);

}  // namespace pare
