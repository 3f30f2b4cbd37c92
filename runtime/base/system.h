#pragma once

#include <cstddef>

// All that the runtime asks of the operating system beyond standard C++. The Hexagon and OpenCL
// backends are the exceptions: they load a driver, and can be left out.
namespace pare {

inline constexpr size_t kHugePage = 2 << 20;

// A hint that the memory would gain from huge pages, where whole ones fit into it.
void advise_huge_pages(void* start, size_t bytes);

// A hint that all of the memory is about to be written. One call for all its pages is quicker than
// a fault for each.
void populate_pages(void* start, size_t bytes);

// Of the first-level data cache, or 0 if the system does not say.
size_t first_cache_bytes();

// Whether this is a 64-bit Arm CPU with the 8-bit dot product instructions.
bool has_arm_dot_product();

// Whether that many more threads can exist at once.
bool can_start_threads(int count);

// Once this has been called, it gives another number in each child of `fork`.
int fork_generation();

}  // namespace pare
