#include "runtime/base/data_type.h"

#include <array>
#include <limits>

namespace pare {
namespace {

struct TypeRow {
  const char* name;
  size_t size;
};

// Indexed by the type's number.
constexpr auto kTypes = std::to_array<TypeRow>({
    {"float32", 4},  {"float16", 2},  {"int32", 4},
    {"uint8", 1},    {"int64", 8},    {"string", sizeof(std::string_view)},
    {"bool", 1},     {"int16", 2},    {"complex64", 8},
    {"int8", 1},     {"float64", 8},  {"complex128", 16},
    {"uint64", 8},   {"resource", 4}, {"variant", 0},
    {"uint32", 4},   {"uint16", 2},   {"int4", 0},
    {"bfloat16", 2},
});

const TypeRow* row_of(DataType type) {
  const auto index = static_cast<uint8_t>(type);
  return index < kTypes.size() ? &kTypes[index] : nullptr;
}

}  // namespace

size_t size_of(DataType type) { return row_of(type) ? row_of(type)->size : 0; }

std::string name_of(DataType type) {
  return row_of(type) ? row_of(type)->name : fmt::format("type {}", static_cast<int>(type));
}

IntegerRange range_of(DataType type) {
  return dispatch<uint8_t, int8_t, int16_t, int32_t>(type, []<typename T>(T) {
    return IntegerRange{std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
  });
}

}  // namespace pare
