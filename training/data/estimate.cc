#include "training/data/estimate.h"

#include <algorithm>
#include <cmath>

namespace pare {

void SampleMean::add(double value) {
  ++count_;
  sum_ += value;
  sum_of_squares_ += value * value;
}

double SampleMean::mean() const { return count_ == 0 ? 0 : sum_ / static_cast<double>(count_); }

double SampleMean::squared_deviations() const {
  return std::max(sum_of_squares_ - sum_ * mean(), 0.0);
}

Estimate SampleMean::as_share(double choices) const {
  // The pixels or tokens of a sample are alike, so however many it has, they count for this few.
  constexpr double kMostIndependentChoices = 16;
  const double unit = 1 / std::clamp(choices, 1.0, kMostIndependentChoices);
  const double prior = unit * kZ95 * kZ95;
  const double spread = kZ95 * std::sqrt(squared_deviations() + unit * prior / 4);
  const double bound = (sum_ + prior / 2 + spread) / (static_cast<double>(count_) + prior);
  return {100 * mean(), 100 * std::clamp(bound, mean(), 1.0)};
}

double SampleMean::greatest_factor() const {
  // Fewer samples say too little of their own spread, so it is taken to be at least their mean.
  constexpr size_t kFewestForSpread = 10;
  if (sum_ <= 0) return 1;
  const auto count = static_cast<double>(count_);
  double variation = std::sqrt(squared_deviations() / count) / mean();
  if (count_ < kFewestForSpread) variation = std::max(variation, 1.0);
  return 1 + kZ95 * variation / std::sqrt(count);
}

size_t samples_to_rule_out(double points) {
  return static_cast<size_t>(std::ceil(kZ95 * kZ95 * std::max(100 / points - 1, 0.0)));
}

}  // namespace pare
