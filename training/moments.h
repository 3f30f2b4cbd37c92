#pragma once

#include <vector>

#include "training/matrix.h"

namespace pare {

// Streams rows of x, and of y if there is one, into their means and covariances. Give each thread
// its own and merge them in a fixed order. For a grouped layer, keep one per group and add column
// ranges of the patches.
class Moments {
 public:
  explicit Moments(int64_t x_size, int64_t y_size = 0);

  void add(const MatrixView& x);
  // Row i of x goes with row i of y.
  void add(const MatrixView& x, const MatrixView& y);
  void merge(const Moments& other);

  int64_t count() const { return count_; }
  std::vector<double> x_mean() const;
  std::vector<double> y_mean() const;
  // Row-major [x_size, x_size], divided by the count.
  std::vector<double> covariance() const;
  // Row-major [x_size, y_size]: the mean of (x - x_mean)(y - y_mean)'.
  std::vector<double> cross_covariance() const;

 private:
  void add_block(const MatrixView& x, const MatrixView& y);
  void absorb(int64_t count, const std::vector<double>& mean);

  int64_t x_size_;
  int64_t y_size_;
  int64_t count_ = 0;
  // Of x and then y.
  std::vector<double> mean_;
  // Sums of centred products, [x_size, x_size + y_size]. Left of the diagonal they are not kept.
  std::vector<double> sums_;
};

}  // namespace pare
