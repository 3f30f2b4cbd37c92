#include <algorithm>
#include <cmath>

#include "training/data/tasks/tally.h"

namespace pare {
namespace {

// Equal pictures would have an infinite PSNR.
constexpr double kMostDecibels = 100;

class ValueTally final : public Tally {
 public:
  ValueTally(Metric metric, size_t output) : metric_(metric), output_(output) {}

  Annotation answer_of(const std::vector<Array>& outputs) const override {
    return {outputs[output_].cast(DataType::kFloat32)};
  }

  void add(const Annotation& answer, const Annotation& truth) override {
    const std::span<const float> got = answer.values.as<float>();
    const std::span<const float> wanted = truth.values.as<float>();
    require(got.size() == wanted.size() && !got.empty(),
            "an output of the shape {} cannot be compared with {} by --metric {}",
            to_string(answer.values.shape), to_string(truth.values.shape), name_of(metric_));
    double product = 0;
    double own = 0;
    double theirs = 0;
    double error = 0;
    for (size_t i = 0; i < got.size(); ++i) {
      product += double{got[i]} * wanted[i];
      own += double{got[i]} * got[i];
      theirs += double{wanted[i]} * wanted[i];
      error += std::pow(double{got[i]} - wanted[i], 2);
      low_ = std::min(low_, wanted[i]);
      high_ = std::max(high_, wanted[i]);
    }
    const double of_zeros = error == 0 ? 1 : 0;
    cosines_.push_back(own * theirs > 0 ? product / std::sqrt(own * theirs) : of_zeros);
    errors_.push_back(error / static_cast<double>(got.size()));
    if (metric_ == Metric::kR2) add_to_variance(wanted);
  }

  std::optional<double> score(std::span<const int> counts) const override {
    double sum = 0;
    double count = 0;
    for (size_t i = 0; i < errors_.size(); ++i) {
      const std::optional<double> one = score_of(i);
      if (!one) return std::nullopt;
      sum += counts[i] * *one;
      count += counts[i];
    }
    return count > 0 ? std::optional(sum / count) : std::nullopt;
  }

  std::optional<double> score_of(size_t sample) const override {
    if (metric_ == Metric::kCosine) return cosines_[sample];
    if (metric_ == Metric::kPsnr)
      return std::min(10 * std::log10(peak() * peak() / errors_[sample]), kMostDecibels);
    const double variance = deviations_ / static_cast<double>(errors_.size() * means_.size());
    return variance > 0 ? std::optional(1 - errors_[sample] / variance) : std::nullopt;
  }

 private:
  // The width of the usual range of pixels that the truth lies in. A model's own pictures
  // overshoot.
  double peak() const {
    constexpr double kOvershoot = 0.5;
    for (const auto& [low, high] : {std::pair(0.0, 1.0), {-1.0, 1.0}, {0.0, 255.0}}) {
      const double slack = kOvershoot * (high - low);
      if (low_ >= low - slack && high_ <= high + slack) return high - low;
    }
    return double{high_} - low_;
  }

  // Welford's method, for each of the output's values.
  void add_to_variance(std::span<const float> values) {
    require(means_.empty() || means_.size() == values.size(),
            "--metric r2 needs outputs of one size");
    means_.resize(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const double change = values[i] - means_[i];
      means_[i] += change / static_cast<double>(errors_.size());
      deviations_ += change * (values[i] - means_[i]);
    }
  }

  Metric metric_;
  size_t output_;
  // For each sample.
  std::vector<double> cosines_;
  std::vector<double> errors_;
  // Of the truth.
  float low_ = INFINITY;
  float high_ = -INFINITY;
  std::vector<double> means_;
  double deviations_ = 0;
};

}  // namespace

std::unique_ptr<Tally> make_value_tally(Metric metric, size_t output) {
  return std::make_unique<ValueTally>(metric, output);
}

}  // namespace pare
