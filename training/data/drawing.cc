#include "training/data/drawing.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

namespace pare {

std::vector<size_t> shuffled_places(size_t count, uint64_t seed) {
  std::vector<size_t> places(count);
  std::iota(places.begin(), places.end(), 0);
  std::mt19937_64 random(seed);  // std::shuffle differs between standard libraries
  for (size_t i = count; i > 1; --i) std::swap(places[i - 1], places[random() % i]);
  return places;
}

std::vector<size_t> draw_from_all_classes(const std::vector<int32_t>& labels, size_t count,
                                          uint64_t seed) {
  const std::vector<size_t> mixed = shuffled_places(labels.size(), seed);
  std::map<int32_t, double> sizes;
  for (const int32_t label : labels) ++sizes[label];
  // A sample's turn comes with the share of its class that goes before it.
  std::map<int32_t, double> before;
  std::vector<std::pair<double, size_t>> turns;
  for (size_t i = 0; i < mixed.size(); ++i) {
    const int32_t label = labels[mixed[i]];
    turns.emplace_back(before[label]++ / sizes[label], i);
  }
  std::ranges::sort(turns);
  turns.resize(std::min(count, turns.size()));
  std::ranges::sort(turns, {}, [](const auto& turn) { return turn.second; });
  std::vector<size_t> drawn;
  for (const auto& [share, i] : turns) drawn.push_back(mixed[i]);
  return drawn;
}

}  // namespace pare
