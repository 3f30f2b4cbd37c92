#pragma once

#include <vector>

#include "training/data/samples.h"
#include "training/layer.h"

namespace pare {

// The samples, and after them, if they are images, three rounds of crops and flips of them. Fitting
// a wide layer to few photos would learn those photos; no labels are needed, so any view will do.
class Views {
 public:
  Views(Samples samples, uint64_t seed);

  size_t size() const { return size_; }
  uint64_t seed() const { return seed_; }
  // Safe to call from several threads.
  std::vector<Array> inputs(size_t view) const;
  // `count` different positions out of `positions`, chosen at random for each view.
  std::vector<int64_t> choose(size_t view, int64_t positions, int64_t count) const;

 private:
  Samples samples_;
  uint64_t seed_;
  size_t size_;
};

// Neighbouring positions say much the same, so few are taken from each view.
inline constexpr int64_t kPositionsPerView = 64;

}  // namespace pare
