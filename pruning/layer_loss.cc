#include "pruning/layer_loss.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pruning/windows.h"
#include "training/kernels.h"

namespace pare {
namespace {

// The rows are summed in parts of this many windows, so that their copies take little memory.
constexpr int64_t kWindowsAtOnce = 512;

// The rows, and below them the mean of each window. Each is scaled by the root of its weight.
Matrix with_means(const MatrixView& rows, const LayerRows& all, float of_means) {
  const int64_t windows = of_means > 0 ? rows.rows / all.window : 0;
  const float of_row = 1 / std::sqrt(static_cast<float>(all.inputs.rows));
  const float of_window = std::sqrt(of_means / static_cast<float>(all.window));
  Matrix result(rows.rows + windows, rows.columns);
  for (int64_t i = 0; i < rows.rows; ++i) {
    const float* row = rows.data + i * rows.row_step;
    std::transform(row, row + rows.columns, result.row(i),
                   [=](float value) { return value * of_row; });
  }
  for (int64_t i = 0; i < windows; ++i) {
    const std::span mean(result.row(rows.rows + i), rows.columns);
    add_rows(result.row(i * all.window), rows.columns, all.window, mean.data());
    for (float& value : mean) value *= of_window;
  }
  return result;
}

// Errors show only in the share of the rows where a channel is not clipped, so making up for them
// in full would divide by that share. That overshoots, and this divides by its mean with 1.
void make_up_for_clipping(Matrix& lacking, const LayerRows& rows) {
  std::vector<float> clipped(lacking.rows);
  for (int64_t i = 0; i < rows.targets.rows; ++i) {
    const float* targets = rows.targets.row(i);
    for (int64_t j = 0; j < lacking.rows; ++j)
      clipped[j] += (targets[j] == rows.clamp.min) | (targets[j] == rows.clamp.max) ? 1 : 0;
  }
  for (int64_t j = 0; j < lacking.rows; ++j) {
    const float active = 1 - clipped[j] / static_cast<float>(rows.targets.rows);
    for (float& value : std::span(lacking.row(j), lacking.columns)) value /= (1 + active) / 2;
  }
}

double inner_product(const Matrix& a, const Matrix& b) {
  return std::inner_product(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

}  // namespace

LayerLoss::LayerLoss(const LayerRows& rows, const Matrix& start, const Importance& importance,
                     float of_means, int threads)
    : importance_(importance),
      threads_(threads),
      start_(Matrix::copy_of(start.view().column_range(0, start.columns - 1))),
      lacking_(start_.rows, start_.columns) {
  const int64_t fan_in = start_.columns;
  const MatrixView patches = rows.inputs.view().column_range(0, fan_in);
  const bool has_few_rows = patches.rows < fan_in;
  if (!has_few_rows) covariance_ = Matrix(fan_in, fan_in);
  const int64_t step = has_few_rows ? patches.rows : kWindowsAtOnce * kWindowPositions;
  for (int64_t first = 0; first < patches.rows; first += step) {
    const int64_t count = std::min(step, patches.rows - first);
    Matrix inputs = with_means(patches.row_range(first, count), rows, of_means);
    if (rows.has_targets()) {
      const Matrix errors =
          with_means(rows.errors(start, {first, count}, threads).view(), rows, of_means);
      add_product(errors.view().transposed(), inputs.view(), lacking_.row(0), fan_in, threads);
    }
    if (has_few_rows) {
      root_ = std::move(inputs);
    } else {
      add_product(inputs.view().transposed(), inputs.view(), covariance_.row(0), fan_in, threads);
    }
  }
  if (rows.has_targets()) make_up_for_clipping(lacking_, rows);
  inputs_ = has_few_rows ? Curvature::of_root(root_, rows.doubt(), threads)
                         : Curvature::of_wide(covariance_, rows.doubt());
  for (const float scale : inputs_.scales) prior_.push_back(inputs_.ridge * scale * scale);
}

Matrix LayerLoss::weighed(const MatrixView& matrix) const {
  return product(importance_.channels.view(), matrix, threads_);
}

Matrix LayerLoss::spread(const MatrixView& matrix) const {
  Matrix result = root_.rows > 0
                      ? product(product(matrix, root_.view().transposed(), threads_).view(),
                                root_.view(), threads_)
                      : product(matrix, covariance_.view(), threads_);
  for (int64_t i = 0; i < result.rows; ++i) {
    for (int64_t j = 0; j < result.columns; ++j)
      result.row(i)[j] += prior_[j] * matrix.data[i * matrix.row_step + j * matrix.column_step];
  }
  return result;
}

Matrix LayerLoss::gradient(const Matrix& weights) const {
  return weighed((spread((weights - start_).view()) - lacking_).view());
}

double LayerLoss::at(const Matrix& weights) const {
  const Matrix change = weights - start_;
  const Matrix counted = weighed(change.view());
  return inner_product(counted, spread(change.view())) / 2 - inner_product(counted, lacking_);
}

}  // namespace pare
