#include "training/sample_stream.h"

#include <algorithm>
#include <random>

#include "runtime/base/fingerprint.h"
#include "training/data/drawing.h"

namespace pare {
namespace {

// A thousand photos of 224 by 224 pixels fit.
constexpr size_t kMostKeptBytes = 640'000'000;
// A model can learn about this many samples by heart. The rest of the stream stays as users' inputs
// are.
constexpr double kFewSamples = 2000;
constexpr double kMostRemixed = 0.9;

}  // namespace

Example Example::of(const Samples& samples, size_t index, std::vector<Array> inputs) {
  Example example{std::move(inputs)};
  if (samples.has_labels()) example.label = samples.label(index);
  if (samples.has_targets()) example.target = samples.annotation(index).values;
  return example;
}

SampleStream::SampleStream(Samples samples, Augmentation augmentation, bool remixes, uint64_t seed,
                           int workers)
    : samples_(std::move(samples)),
      augmentation_(augmentation),
      remixed_share_(
          remixes ? std::min(kFewSamples / static_cast<double>(samples_.size()), kMostRemixed) : 0),
      seed_(seed),
      epochs_(workers, {0, order_of(0)}),
      kept_(samples_.size()) {}

std::vector<size_t> SampleStream::order_of(uint64_t epoch) const {
  return shuffled_places(samples_.size(), seed_for(seed_, epoch));
}

uint64_t SampleStream::read_ahead(uint64_t length) {
  std::vector<size_t> used = order_of(0);
  used.resize(std::min<uint64_t>(used.size(), length));
  size_t bytes = 0;
  for (const Array& input : samples_.inputs(0)) bytes += input.data.size();
  const bool keeps = length > used.size() && bytes * used.size() <= kMostKeptBytes;
  const int threads = static_cast<int>(epochs_.size());
  return samples_.subset(used).check_all(threads, [&](size_t i, std::vector<Array> inputs) {
    if (keeps) kept_[used[i]] = std::move(inputs);
  });
}

std::vector<Array> SampleStream::inputs_of(size_t index) const {
  return kept_[index].empty() ? samples_.inputs(index) : kept_[index];
}

Example SampleStream::at(uint64_t place, int worker) {
  Epoch& epoch = epochs_[worker];
  const uint64_t number = place / samples_.size();
  if (epoch.number != number) epoch = {number, order_of(number)};
  const size_t index = epoch.order[place % samples_.size()];
  const uint64_t seed = seed_for(seed_, place);
  std::mt19937_64 random(seed);
  constexpr uint64_t kGrid = 1'000'000;
  if (static_cast<double>(random() % kGrid) >= remixed_share_ * kGrid)
    return Example::of(samples_, index, augmentation_.apply(inputs_of(index), seed));
  // One that has been read already, so that no bad file turns up late.
  const size_t other = epoch.order[random() % std::min<uint64_t>(place + 1, samples_.size())];
  return {remix(inputs_of(index), inputs_of(other), random())};
}

}  // namespace pare
