#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "runtime/delegates/hexagon/emulator/descriptor.h"

namespace pare::hexagon {

// Memory that this process and every emulated DSP can see. Threads may share it.
class SharedHeap {
 public:
  SharedHeap();
  ~SharedHeap();

  int descriptor() const { return file_.number(); }

  // Whole pages. Fails if the heap is full.
  void* allocate(size_t bytes);
  void release(void* memory);
  // Nothing unless all of the bytes lie in the heap.
  std::optional<uint32_t> offset_of(const void* memory, size_t bytes) const;

 private:
  Descriptor file_;
  std::byte* start_;
  std::mutex mutex_;
  // The size of each allocation, by its offset.
  std::map<size_t, size_t> used_;
};

}  // namespace pare::hexagon
