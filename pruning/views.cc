#include "pruning/views.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "runtime/base/fingerprint.h"
#include "training/augmentation.h"
#include "training/informative_samples.h"

namespace pare {
namespace {

// `share` is that of `other`. Their mean has less contrast than either, which is made up for.
Array blend(const Array& image, const Array& other, float share) {
  const std::span<const float> a = image.as<float>();
  const std::span<const float> b = other.as<float>();
  std::vector<float> values(a.size());
  float low = a[0];
  float high = a[0];
  for (size_t i = 0; i < a.size(); ++i) {
    values[i] = a[i] + share * (b[i] - a[i]);
    low = std::min(low, std::min(a[i], b[i]));
    high = std::max(high, std::max(a[i], b[i]));
  }
  const float mean = std::reduce(values.begin(), values.end()) / static_cast<float>(values.size());
  const float gain = 1 / std::hypot(share, 1 - share);
  for (float& value : values) value = std::min(std::max(mean + gain * (value - mean), low), high);
  return Array::of(image.shape, std::move(values));
}

}  // namespace

Views::Views(const Samples& samples, uint64_t seed)
    : samples_(samples.subset(informative_samples(samples))),
      seed_(seed),
      are_images_(Augmentation::is_image(samples_.inputs(0).at(0))) {}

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
  inputs[0] =
      blend(inputs[0], Augmentation{.crop = true, .flip = true}.apply(second, random())[0], share);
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
