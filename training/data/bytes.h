#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/base/buffer.h"

namespace pare {

// An integer field of a file. Fails if it lies past the end.
template <typename T>
T read_field(const Buffer& file, size_t position, std::endian order = std::endian::little) {
  std::array<std::byte, sizeof(T)> bytes;
  std::ranges::copy_n(file.slice(position, sizeof(T)).data(), sizeof(T), bytes.begin());
  if (order != std::endian::native) std::ranges::reverse(bytes);
  return std::bit_cast<T>(bytes);
}

}  // namespace pare
