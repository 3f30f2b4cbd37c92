#pragma once

#include <cstddef>
#include <vector>

namespace pare {

// Memory that is needed from one step to another, both included.
struct Lifetime {
  size_t bytes;
  int first;
  int last;
};

struct ArenaPlan {
  // One per lifetime, each a multiple of AlignedBytes::kAlignment.
  std::vector<size_t> offsets;
  size_t bytes = 0;
};

// Largest first, each at the lowest offset that is free for its whole lifetime.
ArenaPlan plan_arena(const std::vector<Lifetime>& lifetimes);

}  // namespace pare
