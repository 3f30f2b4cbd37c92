#pragma once

#include <optional>
#include <string>

#include "training/data/metrics.h"

namespace pare {

// How far one tensor lies from what is expected, over all samples.
class Difference {
 public:
  // A row of one value from a sigmoid chooses by its side of one half.
  explicit Difference(std::string name, bool is_from_sigmoid = false)
      : name_(std::move(name)), is_from_sigmoid_(is_from_sigmoid) {}

  // Quantized tensors are given as real values.
  void add(const Array& got, const Array& expected);

  const std::string& name() const { return name_; }
  // Another shape or kind of type, a NaN or a wrong infinity. No tolerance covers these.
  const std::string& defect() const { return defect_; }
  // The largest difference as a share of the largest expected magnitude, and the root of the summed
  // squares as a share of the expected one. For plain integers both are the share that differ.
  double max_error() const;
  double rms_error() const;
  // The share of rows, along the last axis, whose largest value is in the same place.
  double agreement() const;
  // The points of agreement that are lost, with their uncertainty.
  Estimate disagreement() const;
  // False for other rows of one value, whose agreement is always 1.
  bool has_choices() const { return holds_integers_ || is_from_sigmoid_ || rows_ < values_; }
  bool is_empty() const { return values_ == 0 && defect_.empty(); }
  bool is_all_zeros() const { return energy_.signal == 0 && energy_.noise == 0 && defect_.empty(); }

 private:
  void add_rows(const std::vector<double>& got, const std::vector<double>& expected,
                const Array& form);

  std::string name_;
  bool is_from_sigmoid_;
  std::string defect_;
  bool holds_integers_ = false;
  double largest_difference_ = 0;
  double largest_expected_ = 0;
  ErrorEnergy energy_;
  int64_t values_ = 0;
  int64_t differing_values_ = 0;
  int64_t rows_ = 0;
  int64_t differing_rows_ = 0;
  SampleMean differing_by_sample_;
};

// Limits on a Difference. One that is absent is not checked.
struct Tolerance {
  std::optional<double> max_error;
  std::optional<double> rms_error;
  std::optional<double> min_agreement;

  bool bounds_error() const { return max_error || rms_error; }
  // What is wrong, or nothing.
  std::optional<std::string> judge(const Difference& difference) const;
};

// Why too few samples were seen to show that a share is at least `least`, or nothing if they do.
// `missed` is the rest of that share, in points.
std::optional<std::string> lack_of_proof(const Estimate& missed, double least);

}  // namespace pare
