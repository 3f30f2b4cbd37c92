#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "runtime/base/error.h"

namespace pare {

// The numbers are those of the .tflite format. A file may hold others, which are carried unread.
enum class DataType : int8_t {
  kFloat32 = 0,
  kFloat16 = 1,
  kInt32 = 2,
  kUInt8 = 3,
  kInt64 = 4,
  // Each element is a std::string_view. Files store them otherwise: see model/strings.h.
  kString = 5,
  kBool = 6,
  kInt16 = 7,
  kComplex64 = 8,
  kInt8 = 9,
  kFloat64 = 10,
  // The handle of a variable or a table, which is an int32.
  kResource = 13,
  // Two to a byte, low half first. Only constants have it, and they run as int8.
  kInt4 = 17,
  kBFloat16 = 18,
};

// Zero for types whose elements have no fixed size in bytes, or that Pare does not know.
size_t size_of(DataType type);
std::string name_of(DataType type);

constexpr bool is_8bit(DataType type) {
  return type == DataType::kUInt8 || type == DataType::kInt8;
}
constexpr bool is_index(DataType type) {
  return type == DataType::kInt32 || type == DataType::kInt64;
}
constexpr bool is_float(DataType type) {
  return type == DataType::kFloat32 || type == DataType::kFloat16 || type == DataType::kFloat64 ||
         type == DataType::kBFloat16;
}

struct IntegerRange {
  int32_t min;
  int32_t max;
};
// For the types that can be quantized: uint8, int8, int16 and int32.
IntegerRange range_of(DataType type);

template <typename T>
constexpr DataType type_of() {
  if constexpr (std::is_same_v<T, float>) return DataType::kFloat32;
  if constexpr (std::is_same_v<T, double>) return DataType::kFloat64;
  if constexpr (std::is_same_v<T, int32_t>) return DataType::kInt32;
  if constexpr (std::is_same_v<T, int64_t>) return DataType::kInt64;
  if constexpr (std::is_same_v<T, int16_t>) return DataType::kInt16;
  if constexpr (std::is_same_v<T, int8_t>) return DataType::kInt8;
  if constexpr (std::is_same_v<T, uint8_t>) return DataType::kUInt8;
  if constexpr (std::is_same_v<T, bool>) return DataType::kBool;
  if constexpr (std::is_same_v<T, std::string_view>) return DataType::kString;
}

// Calls `action` with a value of whichever listed type matches `type`, and fails if none does.
template <typename First, typename... Rest, typename Action>
decltype(auto) dispatch(DataType type, Action&& action) {
  if (type == type_of<First>()) return action(First{});
  if constexpr (sizeof...(Rest) > 0) {
    return dispatch<Rest...>(type, action);
  } else {
    fail("{} values are not supported here", name_of(type));
  }
}

}  // namespace pare
