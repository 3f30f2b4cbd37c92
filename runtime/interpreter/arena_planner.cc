#include "runtime/interpreter/arena_planner.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "runtime/base/buffer.h"

namespace pare {

namespace {

// Placed blocks are filed under each era that they touch, so that long graphs stay linear.
constexpr int kStepsPerEra = 64;
// Looking for a gap among more blocks than this would make wide graphs quadratic. The blocks that
// come later are the smallest, and go on top.
constexpr size_t kMostBlocksPerEra = 256;

struct Block {
  Lifetime life;
  size_t offset;

  size_t end() const { return offset + life.bytes; }
};

struct Era {
  std::vector<Block> blocks;
  size_t top = 0;

  bool is_crowded() const { return blocks.size() == kMostBlocksPerEra; }
};

// `eras` are those that `life` touches.
size_t lowest_free_offset(const Lifetime& life, std::span<const Era> eras) {
  if (std::ranges::any_of(eras, &Era::is_crowded))
    return std::ranges::max_element(eras, {}, &Era::top)->top;
  std::vector<Block> rivals;
  for (int i = 0; i < std::ssize(eras); ++i) {
    for (const Block& other : eras[i].blocks) {
      const bool met_before =
          i > 0 && other.life.first / kStepsPerEra < life.first / kStepsPerEra + i;
      if (!met_before && other.life.first <= life.last && life.first <= other.life.last)
        rivals.push_back(other);
    }
  }
  std::ranges::sort(rivals, {}, &Block::offset);
  size_t offset = 0;
  for (const Block& other : rivals) {
    if (offset + life.bytes <= other.offset) break;
    offset = std::max(offset, other.end());
  }
  return offset;
}

}  // namespace

ArenaPlan plan_arena(const std::vector<Lifetime>& lifetimes) {
  constexpr size_t kAlignment = AlignedBytes::kAlignment;
  const auto padded = [&](size_t i) {
    return (lifetimes[i].bytes + kAlignment - 1) / kAlignment * kAlignment;
  };
  std::vector<size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), padded);

  ArenaPlan plan{std::vector<size_t>(lifetimes.size())};
  std::vector<Era> all_eras;
  for (const size_t index : order) {
    const Lifetime life{padded(index), lifetimes[index].first, lifetimes[index].last};
    const size_t first = life.first / kStepsPerEra;
    const size_t end = life.last / kStepsPerEra + 1;
    all_eras.resize(std::max(all_eras.size(), end));
    const std::span eras = std::span(all_eras).subspan(first, end - first);
    const Block block{life, lowest_free_offset(life, eras)};
    for (Era& era : eras) {
      if (!era.is_crowded()) era.blocks.push_back(block);
      era.top = std::max(era.top, block.end());
    }
    plan.offsets[index] = block.offset;
    plan.bytes = std::max(plan.bytes, block.end());
  }
  return plan;
}

}  // namespace pare
