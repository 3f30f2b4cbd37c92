#include "pruning/views.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "runtime/base/fingerprint.h"
#include "training/augmentation.h"
#include "training/informative_samples.h"
#include "training/picture.h"

namespace pare {

Views::Views(const Samples& samples, uint64_t seed)
    : samples_(samples.subset(informative_samples(samples))),
      seed_(seed),
      are_images_(PictureLayout::of(samples_.inputs(0).at(0)).has_value()) {}

Views Views::with(Samples samples, uint64_t seed) const {
  Views changed = *this;
  changed.samples_ = std::move(samples);
  changed.seed_ = seed;
  return changed;
}

Views Views::others(uint64_t number) const {
  const uint64_t seed = seed_for(seed_, number);
  return with(samples_.shuffled(seed), seed);
}

Views Views::plain() const {
  Views unchanged = *this;
  unchanged.are_images_ = false;
  return unchanged;
}

Views Views::at_most(size_t count) const {
  Views fewer = *this;
  fewer.most_ = std::min(most_, count);
  return fewer;
}

std::pair<Views, Views> Views::split() const {
  // An image gives several views, and each of those many positions.
  constexpr size_t kMostJudgingImages = 8;
  constexpr size_t kMostJudges = 256;
  constexpr size_t kSamplesPerJudge = 5;
  if (samples_.size() == 1) return {*this, others(1)};
  const size_t judges = std::clamp<size_t>(samples_.size() / kSamplesPerJudge, 1,
                                           are_images_ ? kMostJudgingImages : kMostJudges);
  return {with(samples_.after(judges), seed_), with(samples_.first(judges), seed_for(seed_, 1))};
}

std::vector<Array> Views::inputs(size_t view) const {
  std::vector<Array> inputs = samples_.inputs(view % samples_.size());
  if (!are_images_) return inputs;
  std::mt19937_64 random(seed_for(seed_, view));
  // Up to a third of the views are whole, and not blurred by a crop.
  const bool is_plain = view < 2 * samples_.size() && random() % 3 == 0;
  const Augmentation change{.crop = !is_plain, .flip = true};
  inputs = change.apply(std::move(inputs), random());
  if (is_plain) return inputs;
  const std::vector<Array> second = samples_.inputs(random() % samples_.size());
  if (second[0].shape != inputs[0].shape) return inputs;
  const float share = static_cast<float>(random() % 1024) / 2048;
  inputs[0] = blended(inputs[0],
                      Augmentation{.crop = true, .flip = true}.apply(second, random())[0], share);
  return inputs;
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
