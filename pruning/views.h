#pragma once

#include <algorithm>
#include <vector>

#include "training/data/samples.h"
#include "training/layer.h"

namespace pare {

// The samples; if they are images, also crops and flips of them, and blends of two. Fitting a wide
// layer to few photos would learn those photos. No labels are needed, so any view will do.
class Views {
 public:
  // Leaves out repeats.
  Views(const Samples& samples, uint64_t seed);

  // Other views of the same samples. A layer that gets its own meets the errors of the layers
  // before it as they are on new data.
  Views others(uint64_t number) const;

  // Only the samples themselves.
  Views plain() const;
  // No more than `count` of them. Its `others` are drawn from all the samples.
  Views at_most(size_t count) const;

  // Views to fit on, and views of other samples to judge the fit. A single sample serves both.
  std::pair<Views, Views> split() const;

  size_t sample_count() const { return samples_.size(); }
  size_t size() const {
    return std::min(samples_.size() * (are_images_ ? kViewsPerImage : 1), most_);
  }
  bool are_images() const { return are_images_; }
  uint64_t seed() const { return seed_; }
  // Safe to call from several threads.
  std::vector<Array> inputs(size_t view) const;
  // `count` different positions out of `positions`, chosen at random for each view.
  std::vector<int64_t> choose(size_t view, int64_t positions, int64_t count) const;

 private:
  static constexpr size_t kViewsPerImage = 4;

  Views with(Samples samples, uint64_t seed) const;

  Samples samples_;
  uint64_t seed_;
  bool are_images_;
  size_t most_ = SIZE_MAX;
};

// With fewer views than this, what is measured on them is mostly chance.
inline constexpr size_t kFewestViewsToMeasure = 16;

// Neighbouring positions say much the same, so few are taken from each view.
inline constexpr int64_t kPositionsPerView = 64;

}  // namespace pare
