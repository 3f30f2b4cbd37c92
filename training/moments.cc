#include "training/moments.h"

#include <algorithm>

#include "training/kernels.h"

namespace pare {
namespace {

// Products are summed in float over this many centred rows, and in double from there on.
constexpr int64_t kBlockRows = 1024;
// Each band of the symmetric part starts at its own diagonal.
constexpr int64_t kBandRows = 192;

void copy_row(const MatrixView& matrix, int64_t index, float* target) {
  const float* source = matrix.data + index * matrix.row_step;
  if (matrix.column_step == 1) {
    std::copy_n(source, matrix.columns, target);
  } else {
    for (int64_t j = 0; j < matrix.columns; ++j) target[j] = source[j * matrix.column_step];
  }
}

}  // namespace

Moments::Moments(int64_t x_size, int64_t y_size)
    : x_size_(x_size), y_size_(y_size), mean_(x_size + y_size), sums_(x_size * (x_size + y_size)) {}

void Moments::add(const MatrixView& x) { add(x, x.column_range(0, 0)); }

void Moments::add(const MatrixView& x, const MatrixView& y) {
  require(x.columns == x_size_ && y.columns == y_size_ && x.rows == y.rows,
          "a layer's values do not have the size that its weights need");
  for (int64_t first = 0; first < x.rows; first += kBlockRows) {
    const int64_t rows = std::min(kBlockRows, x.rows - first);
    add_block(x.row_range(first, rows), y.row_range(first, rows));
  }
}

void Moments::add_block(const MatrixView& x, const MatrixView& y) {
  const int64_t width = x_size_ + y_size_;
  Matrix centred(x.rows, width);
  std::vector<double> mean(width);
  for (int64_t i = 0; i < x.rows; ++i) {
    float* row = centred.row(i);
    copy_row(x, i, row);
    copy_row(y, i, row + x_size_);
    for (int64_t j = 0; j < width; ++j) mean[j] += row[j];
  }
  for (double& sum : mean) sum /= static_cast<double>(x.rows);
  const std::vector<float> centre(mean.begin(), mean.end());
  for (int64_t i = 0; i < x.rows; ++i)
    std::transform(centred.row(i), centred.row(i) + width, centre.begin(), centred.row(i),
                   std::minus<>());
  const MatrixView all = centred.view();
  for (int64_t first = 0; first < x_size_; first += kBandRows) {
    Matrix band(std::min(kBandRows, x_size_ - first), width - first);
    add_product(all.column_range(first, band.rows).transposed(),
                all.column_range(first, band.columns), band.row(0), band.columns);
    for (int64_t i = 0; i < band.rows; ++i) {
      double* sums = &sums_[(first + i) * width + first];
      for (int64_t j = i; j < band.columns; ++j) sums[j] += band.row(i)[j];
    }
  }
  absorb(x.rows, mean);
}

void Moments::merge(const Moments& other) {
  if (other.count_ == 0) return;
  for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += other.sums_[i];
  absorb(other.count_, other.mean_);
}

// Accounts for the distance between the two means, once the other rows' own sums are added.
void Moments::absorb(int64_t count, const std::vector<double>& mean) {
  const int64_t width = x_size_ + y_size_;
  const double share = static_cast<double>(count) / static_cast<double>(count_ + count);
  std::vector<double> shift(width);
  for (int64_t j = 0; j < width; ++j) shift[j] = mean[j] - mean_[j];
  for (int64_t i = 0; i < x_size_; ++i) {
    const double factor = shift[i] * share * static_cast<double>(count_);
    for (int64_t j = i; j < width; ++j) sums_[i * width + j] += factor * shift[j];
  }
  for (int64_t j = 0; j < width; ++j) mean_[j] += share * shift[j];
  count_ += count;
}

std::vector<double> Moments::x_mean() const { return {mean_.begin(), mean_.begin() + x_size_}; }

std::vector<double> Moments::y_mean() const { return {mean_.begin() + x_size_, mean_.end()}; }

std::vector<double> Moments::covariance() const {
  const auto count = static_cast<double>(std::max<int64_t>(count_, 1));
  std::vector<double> result(x_size_ * x_size_);
  for (int64_t i = 0; i < x_size_; ++i) {
    for (int64_t j = i; j < x_size_; ++j)
      result[i * x_size_ + j] = result[j * x_size_ + i] =
          sums_[i * (x_size_ + y_size_) + j] / count;
  }
  return result;
}

std::vector<double> Moments::cross_covariance() const {
  const auto count = static_cast<double>(std::max<int64_t>(count_, 1));
  std::vector<double> result(x_size_ * y_size_);
  for (int64_t i = 0; i < x_size_; ++i) {
    for (int64_t j = 0; j < y_size_; ++j)
      result[i * y_size_ + j] = sums_[i * (x_size_ + y_size_) + x_size_ + j] / count;
  }
  return result;
}

}  // namespace pare
