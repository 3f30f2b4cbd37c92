#include "runtime/base/buffer.h"

#include <cstdlib>

#include "runtime/base/error.h"

namespace pare {

Buffer Buffer::slice(size_t offset, size_t size) const {
  require(offset <= size_ && size <= size_ - offset,
          "{} bytes at offset {} lie beyond the end, at {}: the file is truncated or damaged", size,
          offset, size_);
  return {owner_, data_ + offset, size};
}

AlignedBytes::AlignedBytes(size_t size) : size_(size) {
  size_t capacity = size + 2 * kAlignment;
  memory_.reset(std::calloc(capacity, 1));
  require(memory_ != nullptr, "out of memory: cannot allocate {} bytes", size);
  void* start = memory_.get();
  data_ = static_cast<std::byte*>(std::align(kAlignment, size, start, capacity));
}

Buffer AlignedBytes::freeze() && { return {std::move(memory_), data_, size_}; }

void AlignedBytes::Free::operator()(void* memory) const { std::free(memory); }

}  // namespace pare
