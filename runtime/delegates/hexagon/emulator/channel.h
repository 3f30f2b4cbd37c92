#pragma once

#include <stdint.h>

// How the emulator library talks to the launcher, which is its child under qemu-hexagon. They take
// turns on a socket: a Reply once the skel is loaded, then a Reply to each Call.
namespace pare::hexagon::channel {

// The launcher inherits these, and has the skel's path and its entry's name as arguments.
inline constexpr int kSocketDescriptor = 3;
inline constexpr int kHeapDescriptor = 4;

// Both map all of the heap. Only the pages in use take memory.
inline constexpr uint32_t kHeapBytes = 0x50000000;

inline constexpr uint32_t kMostBuffers = 8;

struct Call {
  uint64_t handle;
  uint32_t scalars;
  uint32_t unused;
  // Inside the heap.
  struct {
    uint32_t offset;
    uint32_t size;
  } buffers[kMostBuffers];
};

struct Reply {
  // The output handle, if the call has one.
  uint64_t handle;
  int32_t status;
  uint32_t packets;
  uint32_t vector_instructions;
  uint32_t unused;
};

}  // namespace pare::hexagon::channel
