#pragma once

#include <span>
#include <vector>

#include "runtime/base/buffer.h"

namespace pare::simd {

// Zeroed memory for packed weights or for planes. Once there is much of it, it comes in huge
// pages: kernels stride across many small ones, and miss the TLB on each.
class Memory {
 public:
  // Starts on a cache line, has one more to read after its end, and lasts as long as this does.
  template <typename T>
  std::span<T> allocate(size_t count) {
    return {reinterpret_cast<T*>(allocate_bytes(count * sizeof(T))), count};
  }

 private:
  std::byte* allocate_bytes(size_t bytes);

  size_t total_ = 0;
  std::vector<AlignedBytes> blocks_;
  // Of the last block that has huge pages.
  std::span<std::byte> free_;
};

}  // namespace pare::simd
