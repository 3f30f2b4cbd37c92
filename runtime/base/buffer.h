#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace pare {

// Immutable bytes with shared ownership: copies and slices are free. May view a mapped file.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<const void> owner, const void* data, size_t size)
      : owner_(std::move(owner)), data_(static_cast<const std::byte*>(data)), size_(size) {}

  // Takes over a std::vector or std::string.
  template <typename Container>
  static Buffer adopt(Container container) {
    auto owner = std::make_shared<const Container>(std::move(container));
    return {owner, owner->data(), owner->size() * sizeof(typename Container::value_type)};
  }

  static Buffer copy_of(const void* data, size_t size) {
    const auto* bytes = static_cast<const std::byte*>(data);
    return adopt(std::vector<std::byte>(bytes, bytes + size));
  }

  const std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  // True for a default-constructed buffer, and false for one that holds zero bytes.
  bool is_null() const { return owner_ == nullptr; }

  // Fails if the range is not inside the buffer.
  Buffer slice(size_t offset, size_t size) const;

  template <typename T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(data_), size_ / sizeof(T)};
  }
  std::string_view text() const { return {reinterpret_cast<const char*>(data_), size_}; }

 private:
  std::shared_ptr<const void> owner_;
  const std::byte* data_ = nullptr;
  size_t size_ = 0;
};

// Zeroed, mutable memory on a cache-line boundary. Vector kernels may read a little past its end.
class AlignedBytes {
 public:
  static constexpr size_t kAlignment = 64;

  AlignedBytes() = default;
  explicit AlignedBytes(size_t size);

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  // Gives up the memory, so that nothing can change it any more.
  Buffer freeze() &&;

 private:
  struct Free {
    void operator()(void* memory) const;
  };
  std::unique_ptr<void, Free> memory_;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

// std::memcpy, except that the pointers may be null when there is nothing to copy.
inline void copy_bytes(void* to, const void* from, size_t size) {
  if (size > 0) std::memcpy(to, from, size);
}

}  // namespace pare
