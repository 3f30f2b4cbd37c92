#include "quantizer/rounding.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace pare {
namespace {

using Eigen::MatrixXf;
using Eigen::VectorXf;
using Square = Eigen::Map<const MatrixXf>;

// Added to the covariance's diagonal, as a share of its mean. More is added where there are few
// rows per input, since errors would otherwise be pushed into directions that were just not seen.
constexpr double kDamping = 0.003;
constexpr double kDampingPerInput = 0.1;
// The same, as a share of each input's own variance.
constexpr double kOwnDamping = 0.1;
constexpr int kSweeps = 4;

float nearest_step(float value, IntegerRange limits) {
  return std::clamp(std::round(value), static_cast<float>(limits.min),
                    static_cast<float>(limits.max));
}

// Rounds the input with the greatest variance first, and lets those still to come make up for it.
VectorXf round_in_turn(const Square& factor, const VectorXf& target, const VectorXf& original,
                       IntegerRange limits) {
  const int64_t size = target.size();
  VectorXf steps(size);
  VectorXf errors(size);
  for (int64_t k = size - 1; k >= 0; --k) {
    const int64_t done = size - 1 - k;
    const float owed = factor.col(k).tail(done).dot(errors.tail(done)) / factor(k, k);
    steps[k] = original[k] == 0 ? 0 : nearest_step(target[k] + owed, limits);
    errors[k] = target[k] - steps[k];
  }
  return steps;
}

// Moves one weight at a time while that helps, and returns the error that remains.
float descend(const Square& covariance, const VectorXf& target, const VectorXf& original,
              IntegerRange limits, VectorXf& steps) {
  const VectorXf errors = target - steps;
  VectorXf pull = covariance * errors;
  bool moved = true;
  for (int sweep = 0; sweep < kSweeps && moved; ++sweep) {
    moved = false;
    for (int64_t k = steps.size() - 1; k >= 0; --k) {
      const float best = nearest_step(steps[k] + pull[k] / covariance(k, k), limits);
      if (original[k] == 0 || best == steps[k]) continue;
      pull -= (best - steps[k]) * covariance.col(k);
      steps[k] = best;
      moved = true;
    }
  }
  return pull.dot(target - steps);
}

VectorXf in_order(std::span<const float> values, const std::vector<int>& order) {
  VectorXf sorted(order.size());
  for (int64_t k = 0; k < sorted.size(); ++k) sorted[k] = values[order[k]];
  return sorted;
}

}  // namespace

Rounder::Rounder(const Moments& moments, const Moments& half)
    : size_(std::ssize(moments.x_mean())), order_(size_) {
  const std::vector<double> covariance = moments.covariance();
  const std::vector<double> cross = moments.cross_covariance();
  const std::vector<double> half_cross = half.cross_covariance();
  double mean = 0;
  for (int64_t i = 0; i < size_; ++i)
    mean += covariance[i * size_ + i] / static_cast<double>(size_);
  const double scarcity =
      static_cast<double>(size_) / static_cast<double>(std::max<int64_t>(moments.count(), 1));
  // Dividing by the mean keeps floats in range, whatever the inputs' scale.
  const double unit = mean > 0 ? 1 / mean : 0;
  for (int64_t i = 0; i < size_; ++i) {
    variances_.push_back(
        static_cast<float>(covariance[i * size_ + i] * (1 + kOwnDamping * scarcity) +
                           mean * (kDamping + kDampingPerInput * scarcity)));
  }
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, {}, [&](int i) { return variances_[i]; });
  for (const int column : order_) {
    for (const int row : order_) {
      const double entry = row == column ? variances_[row] : covariance[row * size_ + column];
      covariance_.push_back(mean > 0 ? static_cast<float>(entry * unit) : row == column);
      const int64_t at = row * size_ + column;
      cross_covariance_.push_back(static_cast<float>(cross[at] * unit));
      cross_noise_.push_back(static_cast<float>((half_cross[at] - cross[at]) * unit));
    }
  }
  const Eigen::LLT<MatrixXf> cholesky(Square(covariance_.data(), size_, size_));
  factor_.assign(cholesky.matrixLLT().data(), cholesky.matrixLLT().data() + size_ * size_);
}

void Rounder::refit(std::span<float> weights) const {
  const Square factor(factor_.data(), size_, size_);
  const VectorXf sorted = in_order(weights, order_);
  const auto whitened = [&](const std::vector<float>& cross) {
    VectorXf values = Square(cross.data(), size_, size_) * sorted;
    for (int64_t k = 0; k < size_; ++k) {
      values[k] /= factor(k, k);
      values.tail(size_ - 1 - k) -= values[k] * factor.col(k).tail(size_ - 1 - k);
    }
    return values;
  };
  // Only the share of the gain that both halves of the samples agree on will hold for new ones.
  VectorXf change = whitened(cross_covariance_);
  const float gain = change.squaredNorm();
  const float chance = whitened(cross_noise_).squaredNorm();
  if (gain <= chance) return;
  change *= 1 - chance / gain;
  for (int64_t k = size_ - 1; k >= 0; --k) {
    change[k] -= factor.col(k).tail(size_ - 1 - k).dot(change.tail(size_ - 1 - k));
    change[k] /= factor(k, k);
  }
  for (int64_t k = 0; k < size_; ++k) weights[order_[k]] += change[k];
}

std::vector<float> Rounder::round(std::span<const float> target, std::span<const float> original,
                                  IntegerRange limits) const {
  const Square covariance(covariance_.data(), size_, size_);
  const VectorXf wanted = in_order(target, order_);
  const VectorXf given = in_order(original, order_);
  VectorXf steps = round_in_turn(Square(factor_.data(), size_, size_), wanted, given, limits);
  const float error = descend(covariance, wanted, given, limits, steps);
  // Rounding in turn counts on later weights being free to move, which pruned ones are not.
  if (std::ranges::count(original, 0.0F) * 8 > size_) {
    VectorXf plain = given.unaryExpr([&](float value) { return nearest_step(value, limits); });
    if (descend(covariance, wanted, given, limits, plain) < error) steps = plain;
  }
  std::vector<float> result(size_);
  for (int64_t k = 0; k < size_; ++k) result[order_[k]] = steps[k];
  return result;
}

}  // namespace pare
