#include "pruning/sparse_solver.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pare {
namespace {

// A weight may grow to this many times the largest of its row, and of its layer. Beyond that it
// only fits rare values, and would take up the whole grid if the model were quantized.
constexpr float kMostRowGrowth = 3;
constexpr float kMostLayerGrowth = 1.5F;
// Below this share of kept weights, the limits rise as it takes to keep a row's norm.
constexpr double kUsualDensity = 0.5;
// A larger gain raises the answers to other inputs by more than it is worth.
constexpr double kMostGain = 1.3;

std::vector<float> weight_limits(const Matrix& weights, int64_t fan_in) {
  std::vector<float> limits(weights.rows);
  for (int64_t row = 0; row < weights.rows; ++row) {
    for (const float weight : std::span(weights.row(row), fan_in))
      limits[row] = std::max(limits[row], std::abs(weight));
  }
  const float layer_peak = std::ranges::max(limits);
  for (float& limit : limits)
    limit = std::min(kMostRowGrowth * limit, kMostLayerGrowth * layer_peak);
  return limits;
}

// Calls visit(index, row, column) for each element.
template <typename Visit>
void for_each_element(const Matrix& matrix, const Visit& visit) {
  for (int64_t row = 0, rows = matrix.rows, columns = matrix.columns; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) visit(row * columns + column, row, column);
  }
}

}  // namespace

SparseSolver::SparseSolver(const PatchLayer& layer, const Pattern& pattern, const Matrix& weights,
                           const Curvature& outputs, const Curvature& inputs, int threads)
    : layer_(layer),
      pattern_(pattern),
      outputs_(outputs),
      inputs_(inputs),
      threads_(threads),
      start_(weights),
      dual_(weights.rows, weights.columns),
      start_mask_(mask_of(weights.view().column_range(0, layer.fan_in()))),
      mask_(start_mask_),
      limits_(weight_limits(weights, layer.fan_in())) {
  for_each_element(start_, [&](int64_t i, int64_t row, int64_t column) {
    start_.values[i] *= outputs_.scales[row] * inputs_.scales[column];
  });
  dense_ = sparse_ = start_;
}

Matrix SparseSolver::unscaled(Matrix scaled) const {
  for_each_element(scaled, [&](int64_t i, int64_t row, int64_t column) {
    scaled.values[i] /= outputs_.scales[row] * inputs_.scales[column];
  });
  return scaled;
}

Matrix SparseSolver::to_eigenbasis(const Matrix& scaled) const {
  return product(product(outputs_.unit.vectors.view(), scaled.view(), threads_).view(),
                 inputs_.unit.vectors.transposed(), threads_);
}

Matrix SparseSolver::from_eigenbasis(const Matrix& rotated) const {
  return product(product(outputs_.unit.vectors.transposed(), rotated.view(), threads_).view(),
                 inputs_.unit.vectors.view(), threads_);
}

void SparseSolver::step(const Matrix& gradient, const Step& step) {
  Matrix pull = unscaled(gradient);
  rho_ = step.rho;
  const int64_t fan_in = layer_.fan_in();
  for_each_element(pull, [&](int64_t i, int64_t, int64_t column) {
    const float anchor = (column < fan_in ? gain_ : 1) * start_.values[i];
    pull.values[i] += inputs_.ridge * (dense_.values[i] - anchor) + dual_.values[i] +
                      rho_ * (dense_.values[i] - sparse_.values[i]);
  });
  const float damping = inputs_.ridge + rho_;
  // Directions without an eigenvector have no curvature. All move as those do, and the eigenbasis
  // then makes up the difference.
  const float flat_share = inputs_.is_complete() ? 0 : 1 / damping;
  Matrix rotated = to_eigenbasis(pull);
  for_each_element(rotated, [&](int64_t i, int64_t row, int64_t column) {
    const float curvature = step.caution * outputs_.unit.values[row] * inputs_.unit.values[column];
    rotated.values[i] *= 1 / (curvature + damping) - flat_share;
  });
  const Matrix move = from_eigenbasis(rotated);
  for_each_element(dense_, [&](int64_t i, int64_t, int64_t) {
    dense_.values[i] -= move.values[i] + flat_share * pull.values[i];
  });
  project(step.zeros);
}

// From the starting weights, where the gradient is zero, one step reaches the minimum.
void SparseSolver::step(const Step& step) {
  dense_ = start_;
  this->step(Matrix(start_.rows, start_.columns), step);
}

// An output channel answers most to an input that is shaped like its weights, which the samples
// may never show. Kept weights that have this gain give the whole of that answer.
float SparseSolver::gain_for_mask() const {
  const int64_t fan_in = layer_.fan_in();
  double all = 0;
  double kept = 0;
  for (int64_t row = 0; row < start_.rows; ++row) {
    const float* weights = start_.row(row);
    all += std::transform_reduce(weights, weights + fan_in, weights, 0.0F);
    kept += std::transform_reduce(weights, weights + fan_in, &mask_[row * fan_in], 0.0F,
                                  std::plus<>(), [](float weight, uint8_t is_kept) {
                                    return weight * weight * static_cast<float>(is_kept);
                                  });
  }
  return kept > 0 ? static_cast<float>(std::min(all / kept, kMostGain)) : 1;
}

void SparseSolver::project(const std::optional<int64_t>& zeros) {
  for_each_element(sparse_, [&](int64_t i, int64_t, int64_t) {
    sparse_.values[i] = dense_.values[i] + dual_.values[i] / rho_;
  });
  const int64_t fan_in = layer_.fan_in();
  if (zeros) {
    Matrix scores = Matrix::copy_of(sparse_.view().column_range(0, fan_in));
    for (float& score : scores.values) score *= score;
    mask_ = select_mask(std::move(scores), layer_, pattern_, *zeros, start_mask_);
    gain_ = gain_for_mask();
  }
  const auto kept = static_cast<double>(std::max<int64_t>(std::ranges::count(mask_, 1), 1));
  const auto growth = static_cast<float>(
      std::sqrt(std::max(1.0, kUsualDensity * static_cast<double>(mask_.size()) / kept)));
  for_each_element(sparse_, [&](int64_t i, int64_t row, int64_t column) {
    if (column < fan_in) {
      const float limit = growth * limits_[row] * outputs_.scales[row] * inputs_.scales[column];
      const bool is_kept = mask_[row * fan_in + column] != 0;
      sparse_.values[i] = is_kept ? std::clamp(sparse_.values[i], -limit, limit) : 0;
    }
    dual_.values[i] += rho_ * (dense_.values[i] - sparse_.values[i]);
  });
}

double SparseSolver::assumed_loss() const {
  Matrix change = sparse_;
  std::ranges::transform(change.values, start_.values, change.values.begin(), std::minus<>());
  change = to_eigenbasis(change);
  double sum = 0;
  for_each_element(change, [&](int64_t i, int64_t row, int64_t column) {
    sum += outputs_.unit.values[row] * inputs_.unit.values[column] * std::pow(change.values[i], 2);
  });
  return sum / 2;
}

}  // namespace pare
