#include "runtime/interpreter/arena_planner.h"

#include <algorithm>
#include <numeric>

#include "runtime/base/buffer.h"

namespace pare {

ArenaPlan plan_arena(const std::vector<Lifetime>& lifetimes) {
  // Placed blocks are filed under each era that they touch, so that long graphs stay linear.
  constexpr int kStepsPerEra = 64;
  constexpr size_t kAlignment = AlignedBytes::kAlignment;
  const auto padded = [&](size_t i) {
    return (lifetimes[i].bytes + kAlignment - 1) / kAlignment * kAlignment;
  };

  std::vector<size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), padded);

  ArenaPlan plan{std::vector<size_t>(lifetimes.size())};
  std::vector<std::vector<size_t>> eras;
  std::vector<size_t> rivals;
  for (const size_t block : order) {
    const Lifetime& life = lifetimes[block];
    const size_t first_era = life.first / kStepsPerEra;
    const size_t last_era = life.last / kStepsPerEra;
    eras.resize(std::max(eras.size(), last_era + 1));
    rivals.clear();
    for (size_t era = first_era; era <= last_era; ++era) {
      for (const size_t other : eras[era]) {
        const bool met_before =
            era > first_era && lifetimes[other].first < static_cast<int>(era) * kStepsPerEra;
        if (!met_before && lifetimes[other].first <= life.last &&
            life.first <= lifetimes[other].last)
          rivals.push_back(other);
      }
      eras[era].push_back(block);
    }
    std::ranges::sort(rivals, {}, [&](size_t other) { return plan.offsets[other]; });
    size_t offset = 0;
    for (const size_t other : rivals) {
      if (offset + padded(block) <= plan.offsets[other]) break;
      offset = std::max(offset, plan.offsets[other] + padded(other));
    }
    plan.offsets[block] = offset;
    plan.bytes = std::max(plan.bytes, offset + padded(block));
  }
  return plan;
}

}  // namespace pare
