#include "pruning/views.h"

#include <numeric>
#include <random>

#include "training/augmentation.h"
#include "training/fingerprint.h"

namespace pare {

Views::Views(Samples samples, uint64_t seed)
    : samples_(std::move(samples)),
      seed_(seed),
      size_(samples_.size() * (Augmentation::is_image(samples_.inputs(0).at(0)) ? 4 : 1)) {}

std::vector<Array> Views::inputs(size_t view) const {
  const bool repeats = view >= samples_.size();
  return Augmentation{.crop = repeats, .flip = repeats}.apply(
      samples_.inputs(view % samples_.size()), seed_for(seed_, view));
}

std::vector<int64_t> Views::choose(size_t view, int64_t positions, int64_t count) const {
  std::mt19937_64 random(seed_for(seed_, view));
  std::vector<int64_t> chosen(positions);
  std::iota(chosen.begin(), chosen.end(), 0);
  count = std::min(count, positions);
  for (int64_t i = 0; i < count; ++i) std::swap(chosen[i], chosen[i + random() % (positions - i)]);
  chosen.resize(count);
  return chosen;
}

}  // namespace pare
