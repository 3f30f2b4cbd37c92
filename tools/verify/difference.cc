#include "tools/verify/difference.h"

#include <algorithm>
#include <cmath>

#include "tools/report/output.h"
#include "training/data/drop_limits.h"

namespace pare {
namespace {

// So that rounding around an expected zero is no infinite error.
constexpr double kSmallestMagnitude = 1e-4;

std::vector<double> numbers_of(const Array& values) {
  if (values.type != DataType::kComplex64) return values.to_vector<double>();
  return {values.data.as<float>().begin(), values.data.as<float>().end()};
}

}  // namespace

void Difference::add(const Array& got, const Array& expected) {
  if (!defect_.empty()) return;
  if (got.shape != expected.shape || is_float(got.type) != is_float(expected.type) ||
      (got.type == DataType::kComplex64) != (expected.type == DataType::kComplex64)) {
    defect_ = fmt::format("it is {}{}, but {}{} is expected", name_of(got.type),
                          to_string(got.shape), name_of(expected.type), to_string(expected.shape));
    return;
  }
  holds_integers_ = !is_float(got.type) && got.type != DataType::kComplex64;
  const std::vector<double> a = numbers_of(got);
  const std::vector<double> b = numbers_of(expected);
  const int64_t differing_before = holds_integers_ ? differing_values_ : differing_rows_;
  const int64_t rows_before = rows_;
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::isinf(b[i]) && a[i] == b[i]) continue;
    if (!std::isfinite(a[i]) || !std::isfinite(b[i])) {
      defect_ = fmt::format("element {} is {}, and {} is expected{}", i, a[i], b[i],
                            std::isnan(a[i]) && std::isnan(b[i])
                                ? ". NaN never passes: give inputs that the model is meant for, "
                                  "with --data or --range"
                                : "");
      return;
    }
    largest_difference_ = std::max(largest_difference_, std::abs(a[i] - b[i]));
    largest_expected_ = std::max(largest_expected_, std::abs(b[i]));
    energy_ += {b[i] * b[i], (a[i] - b[i]) * (a[i] - b[i])};
    differing_values_ += a[i] != b[i] ? 1 : 0;
  }
  values_ += std::ssize(a);
  add_rows(a, b, got);
  differing_by_sample_.add(holds_integers_
                               ? share_of(differing_values_ - differing_before, std::ssize(a))
                               : share_of(differing_rows_ - differing_before, rows_ - rows_before));
}

void Difference::add_rows(const std::vector<double>& got, const std::vector<double>& expected,
                          const Array& form) {
  const int64_t length = form.shape.empty() ? 1 : form.shape.back();
  for (int64_t start = 0; start < std::ssize(got); start += length, ++rows_) {
    const auto winner = [&](const std::vector<double>& values) -> int64_t {
      if (length == 1 && is_from_sigmoid_) return values[start] > 0.5 ? 1 : 0;
      return std::max_element(values.begin() + start, values.begin() + start + length) -
             values.begin();
    };
    differing_rows_ += winner(got) != winner(expected) ? 1 : 0;
  }
}

double Difference::max_error() const {
  return holds_integers_ ? share_of(differing_values_, values_)
                         : largest_difference_ / std::max(largest_expected_, kSmallestMagnitude);
}

double Difference::rms_error() const {
  const double floor = kSmallestMagnitude * kSmallestMagnitude;
  return holds_integers_ ? max_error() : std::sqrt(energy_.noise / std::max(energy_.signal, floor));
}

double Difference::agreement() const {
  return 1 - (holds_integers_ ? max_error() : share_of(differing_rows_, rows_));
}

Estimate Difference::disagreement() const {
  const auto samples = static_cast<int64_t>(differing_by_sample_.count());
  return differing_by_sample_.as_share(share_of(holds_integers_ ? values_ : rows_, samples));
}

std::optional<std::string> lack_of_proof(const Estimate& missed, double least) {
  const double proof = Judgement::proof_needed(100 * (1 - least));
  if (missed.at_most <= proof) return std::nullopt;
  return fmt::format("may be as low as {:.3g}: too few samples to show {:.4g}. Give {} or more",
                     1 - missed.at_most / 100, least, samples_to_rule_out(proof - missed.points));
}

std::optional<std::string> Tolerance::judge(const Difference& difference) const {
  if (!difference.defect().empty()) return difference.defect();
  if (max_error && difference.max_error() > *max_error)
    return fmt::format("its largest error is {:.3g}, over the limit of {:.3g}",
                       difference.max_error(), *max_error);
  if (rms_error && difference.rms_error() > *rms_error)
    return fmt::format("its RMS error is {:.3g}, over the limit of {:.3g}", difference.rms_error(),
                       *rms_error);
  if (min_agreement && difference.agreement() < *min_agreement)
    return fmt::format("its agreement is {:.4g}, under the limit of {:.4g}", difference.agreement(),
                       *min_agreement);
  constexpr double kFloatPrecision = 1e-4;  // equal numbers agree on every sample
  if (!min_agreement || !difference.has_choices() || difference.max_error() <= kFloatPrecision)
    return std::nullopt;
  const std::optional<std::string> lack = lack_of_proof(difference.disagreement(), *min_agreement);
  return lack ? std::optional("its agreement " + *lack) : std::nullopt;
}

}  // namespace pare
