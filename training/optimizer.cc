#include "training/optimizer.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "training/data/parallel.h"

namespace pare {
namespace {

constexpr double kWarmUpShare = 0.03;
constexpr double kSecondMomentDecay = 0.99;
constexpr float kEpsilon = 1e-9F;
// A pruning step can make the gradient jump, which SGD, unlike Adam, would follow in full.
constexpr double kLargestSgdNorm = 2;
// Added to the moments, so that those of dead channels do not decay into slow denormals.
constexpr float kTrace = 1e-24F;

double gradient_norm(const std::vector<TrainedValues*>& tensors) {
  double sum = 0;
  for (const TrainedValues* tensor : tensors) {
    for (size_t i = 0; i < tensor->units.size(); ++i)
      sum += std::pow(tensor->gradient[i] * tensor->units[i], 2);
  }
  return std::sqrt(sum);
}

// The settings of a step, worked out for one tensor.
struct Update {
  float clip;
  float momentum;
  float size;
  float masked_decay;
};

// No two of the arrays overlap. Told so, and with no branch inside, the compiler vectorizes this.
template <bool kIsAdam>
void apply(Update update, size_t count, const float* __restrict units,
           const uint8_t* __restrict mask, const float* __restrict gradient,
           float* __restrict first, float* __restrict second, float* __restrict master) {
  constexpr auto kKeepSecond = static_cast<float>(kSecondMomentDecay);
  for (size_t i = 0; i < count; ++i) {
    const float g = update.clip * gradient[i] * units[i];
    first[i] = update.momentum * first[i] + g + kTrace;
    second[i] = kKeepSecond * second[i] + (1 - kKeepSecond) * g * g + kTrace;
    master[i] -= update.masked_decay * static_cast<float>(1 - mask[i]) * master[i];
    master[i] -=
        update.size * units[i] * first[i] / (kIsAdam ? std::sqrt(second[i]) + kEpsilon : 1);
  }
}

}  // namespace

double rate_share(RateSchedule schedule, int step, int steps) {
  const double warm_up = std::min(step / std::ceil(kWarmUpShare * steps), 1.0);
  const double done = (step - 1.0) / steps;
  if (schedule == RateSchedule::kConstant) return warm_up;
  return warm_up * (schedule == RateSchedule::kLinear
                        ? 1 - done
                        : (1 + std::cos(std::numbers::pi * done)) / 2);
}

void Optimizer::update(const std::vector<TrainedValues*>& tensors, int step, double rate,
                       int threads) const {
  const bool is_adam = kind == OptimizerKind::kAdam;
  const auto masked_decay = static_cast<float>(std::min(rate, 1.0));
  rate *= is_adam ? std::sqrt(1 - std::pow(kSecondMomentDecay, step)) * (1 - momentum) /
                        (1 - std::pow(momentum, step))
                  : 1;
  const auto clip =
      static_cast<float>(is_adam ? 1 : std::min(kLargestSgdNorm / gradient_norm(tensors), 1.0));
  const auto apply_to = is_adam ? apply<true> : apply<false>;
  parallel_for(threads, threads, [&](size_t part, int) {
    for (TrainedValues* tensor : tensors) {
      auto& [master, units, fan_in, mask, gradient, first, second] = *tensor;
      const Update update{clip, static_cast<float>(momentum),
                          static_cast<float>(is_adam ? rate / std::sqrt(fan_in) : rate),
                          masked_decay};
      const size_t from = master.size() * part / threads;
      const size_t end = master.size() * (part + 1) / threads;
      apply_to(update, end - from, units.data() + from, mask.data() + from, gradient.data() + from,
               first.data() + from, second.data() + from, master.data() + from);
    }
  });
}

}  // namespace pare
