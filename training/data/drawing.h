#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

// Seeded choices of samples, which are the same on every machine.
namespace pare {

// The numbers below `count`, in a random order.
std::vector<size_t> shuffled_places(size_t count, uint64_t seed);

// A stratified sample: the places of `count` of the labels, or of all if there are fewer, in a
// random order. Each class gets one as far as `count` reaches, and the rest by its size.
std::vector<size_t> draw_from_all_classes(const std::vector<int32_t>& labels, size_t count,
                                          uint64_t seed);

}  // namespace pare
