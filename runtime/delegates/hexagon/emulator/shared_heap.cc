#include "runtime/delegates/hexagon/emulator/shared_heap.h"

#include <sys/mman.h>

namespace pare::hexagon {

using channel::kHeapBytes;

SharedHeap::SharedHeap() : file_(memfd_create("pare-hexagon", MFD_CLOEXEC), "make its memory") {
  void* start = ftruncate(descriptor(), kHeapBytes) == 0
                    ? mmap(nullptr, kHeapBytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor(), 0)
                    : MAP_FAILED;
  if (start == MAP_FAILED) {
    fail("the emulator cannot reserve {} MiB of address space: {}", kHeapBytes >> 20,
         std::strerror(errno));
  }
  start_ = static_cast<std::byte*>(start);
}

SharedHeap::~SharedHeap() { munmap(start_, kHeapBytes); }

void* SharedHeap::allocate(size_t bytes) {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t size = (std::max<size_t>(bytes, 1) + page - 1) / page * page;
  const std::lock_guard lock(mutex_);
  size_t free = 0;
  for (const auto& [offset, taken] : used_) {
    if (offset - free >= size) break;
    free = offset + taken;
  }
  require(bytes <= kHeapBytes - free, "the emulator's {} MiB of memory are used up",
          kHeapBytes >> 20);
  used_[free] = size;
  return start_ + free;
}

void SharedHeap::release(void* memory) {
  const std::optional<uint32_t> offset = offset_of(memory, 0);
  const std::lock_guard lock(mutex_);
  const auto found = offset ? used_.find(*offset) : used_.end();
  if (found == used_.end()) return;
  madvise(memory, found->second, MADV_REMOVE);
  used_.erase(found);
}

std::optional<uint32_t> SharedHeap::offset_of(const void* memory, size_t bytes) const {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(start_);
  if (offset >= kHeapBytes || bytes > kHeapBytes - offset) return std::nullopt;
  return static_cast<uint32_t>(offset);
}

}  // namespace pare::hexagon
