#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/model/model.h"
#include "training/data/estimate.h"

namespace pare {

// How far one output's numbers lie from the expected ones: as a whole, and in each of its parts.
// An output may join unlike things, such as boxes in pixels and scores below 1, and the error of
// the whole says nothing about the smaller.
class ValueErrors {
 public:
  // Sums of squares.
  struct Part {
    // Such as "columns 4 to 83". Empty for the whole.
    std::string name;
    double signal = 0;
    double noise = 0;
    // Of the differences between samples. Zero unless all samples have one shape.
    double expected_variation = 0;
    double variation = 0;
    // The noise, less what is the same in every sample.
    double noise_variation = 0;
  };

  // Without an axis, parts are looked for along the one that holds the channels.
  explicit ValueErrors(const Tensor& output, std::optional<int> axis = std::nullopt);

  int axis() const { return axis_; }

  // Skips the values that are expected to be NaN or infinite.
  void add(std::span<const double> got, std::span<const double> expected, const Shape& shape);

  int64_t compared() const { return compared_; }
  // Whether numbers came out NaN or infinite, and not just at the edge of where the source's do.
  bool has_new_nans() const;
  const SampleMean& noise_by_sample() const { return noise_by_sample_; }
  Part whole() const;
  // Empty if all of the output is of one kind, or too few values were seen to tell.
  std::vector<Part> parts() const;

 private:
  // One index along the axis that may join parts.
  struct Column {
    int64_t count = 0;
    int64_t zeros = 0;
    bool is_within_unit = true;
    double sum = 0;
    double signal = 0;
    double noise = 0;
    double energy = 0;
  };

  size_t column_of(size_t element) const { return element / stride_ % columns_.size(); }
  std::vector<int> group_columns() const;
  std::vector<Part> sum_by_group(const std::vector<int>& groups) const;

  int axis_ = 0;
  size_t stride_ = 1;
  std::vector<Column> columns_;
  Shape shape_;
  bool has_variation_ = true;
  // For each element, over the samples.
  std::vector<double> expected_sums_;
  std::vector<double> sums_;
  SampleMean noise_by_sample_;
  int64_t compared_ = 0;
  int64_t not_finite_ = 0;
  bool expects_nans_ = false;
};

}  // namespace pare
