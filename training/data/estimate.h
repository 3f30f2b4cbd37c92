#pragma once

#include <cstddef>

namespace pare {

// The normal distribution's 95th percentile.
inline constexpr double kZ95 = 1.645;

// A loss in points, as measured on some samples, and the most that it may be on all of their kind:
// a one-sided bound with 95% confidence.
struct Estimate {
  double points = 0;
  double at_most = 0;
};

// The mean of one number for each sample, and how far that is from certain.
class SampleMean {
 public:
  void add(double value);
  size_t count() const { return count_; }
  double mean() const;

  // For shares from -1 to 1, by Wilson's score interval. `choices` is how many a sample makes.
  Estimate as_share(double choices = 1) const;
  // For positive numbers: how many times larger the true mean may be.
  double greatest_factor() const;

 private:
  double squared_deviations() const;

  size_t count_ = 0;
  double sum_ = 0;
  double sum_of_squares_ = 0;
};

// The fewest samples that bound a share by `points`, if none of them is lost.
size_t samples_to_rule_out(double points);

}  // namespace pare
