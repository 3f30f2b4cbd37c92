#pragma once

#include <cstddef>

// All that the runtime asks of the operating system beyond standard C++. The Hexagon backend is the
// exception: it exists only on Linux and Android.
namespace pare {

// A hint that the memory would gain from large pages.
void advise_huge_pages(void* start, size_t bytes);

// Whether this is a 64-bit Arm CPU with the 8-bit dot product instructions.
bool has_arm_dot_product();

// Whether that many more threads can exist at once.
bool can_start_threads(int count);

}  // namespace pare
