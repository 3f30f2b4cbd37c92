#pragma once

#include "runtime/base/array.h"

// How a file stores a tensor of strings: their count, the offset of each and of the end, all as
// int32, and then their bytes.
namespace pare {

// Fails unless `stored` holds as many strings as `shape` has elements.
Array unpack_strings(const Buffer& stored, const Shape& shape);
Buffer pack_strings(std::span<const std::string_view> texts);

}  // namespace pare
