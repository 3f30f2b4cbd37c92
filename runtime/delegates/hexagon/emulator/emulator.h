#pragma once

#include <cstdint>

// What the emulator library exports beyond FastRPC. A library with these is not a device.
namespace pare::hexagon {

// What the emulated DSP executed in one call.
struct EmulatorCounts {
  int64_t packets = 0;
  int64_t vector_instructions = 0;
};

// Both describe this thread's last FastRPC call.
extern "C" {
#pragma GCC visibility push(default)
void pare_emulator_counts(EmulatorCounts* counts);
// Empty unless the emulator itself failed, as opposed to the skel.
const char* pare_emulator_error();
#pragma GCC visibility pop
}

}  // namespace pare::hexagon
