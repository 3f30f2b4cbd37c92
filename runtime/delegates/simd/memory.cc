#include "runtime/delegates/simd/memory.h"

#include "runtime/base/system.h"
#include "runtime/delegates/simd/program.h"

namespace pare::simd {

std::byte* Memory::allocate_bytes(size_t bytes) {
  // A program with less than this would leave most of a huge page unused.
  constexpr size_t kMostInSmallPages = kHugePage / 3;
  bytes = round_up(bytes, AlignedBytes::kAlignment) + AlignedBytes::kAlignment;
  total_ += bytes;
  if (total_ < kMostInSmallPages) return blocks_.emplace_back(bytes).data();
  if (bytes > free_.size()) {
    // Pages that are never touched cost nothing.
    const size_t size = round_up(std::max(bytes, 2 * total_ / 3), kHugePage);
    void* start = blocks_.emplace_back(size + kHugePage).data();
    size_t room = blocks_.back().size();
    free_ = {static_cast<std::byte*>(std::align(kHugePage, size, start, room)), size};
    advise_huge_pages(free_.data(), size);
  }
  return std::exchange(free_, free_.subspan(bytes)).data();
}

}  // namespace pare::simd
