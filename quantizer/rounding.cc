#include "quantizer/rounding.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "quantizer/grid.h"
#include "training/substitution.h"

namespace pare {
namespace {

// Added to the covariance's diagonal, as a share of its mean. More is added where there are few
// rows per input, since errors would otherwise be pushed into directions that were just not seen.
constexpr double kDamping = 0.0003;
constexpr double kDampingPerInput = 0.1;
// The same, as a share of each input's own variance.
constexpr double kOwnDamping = 0.1;
// Rounding in turn leaves a wide layer little to gain from descent, and there it costs the most.
constexpr int kSweeps = 4;
constexpr int64_t kWidestForAllSweeps = 512;
// Rounding in turn counts on later weights being free to move. From one zero in this many on, it
// may do worse than descent from the nearest steps.
constexpr int64_t kWeightsPerZero = 8;

// A beam search costs too much for wider blocks, where it also gains less. Depthwise filters and
// first layers are within this.
constexpr int64_t kWidestForBeam = 32;
constexpr size_t kBeamWidth = 32;

// Some outputs' weights, each in a column, and what they may become.
class Lattice {
 public:
  Lattice(Matrix target, Matrix original, Matrix steps, std::span<const IntegerRange> limits)
      : target_(std::move(target)),
        original_(std::move(original)),
        steps_(std::move(steps)),
        limits_(limits) {}

  Matrix nearest_to_original() const {
    Matrix weights = original_;
    for (int64_t k = 0; k < weights.rows; ++k) snap(k, weights.row(k));
    return weights;
  }
  bool is_pruned() const {
    return std::ranges::count(original_.values, 0.0F) * kWeightsPerZero >
           std::ssize(original_.values);
  }

  // Rounds the input with the greatest variance first, and lets those still to come make up for it.
  Matrix round_in_turn(const Matrix& factor) const {
    Matrix weights(target_.rows, target_.columns);
    substitute_backward(
        factor.view(), weights.columns, [&](int64_t k, const float* owed, float* errors) {
          const float share = 1 / factor.row(k)[k];
          const float* wanted = target_.row(k);
          float* row = weights.row(k);
          for (int64_t i = 0, count = weights.columns; i < count; ++i)
            row[i] = wanted[i] + share * owed[i];
          snap(k, row);
          std::transform(wanted, wanted + weights.columns, row, errors, std::minus<>());
        });
    return weights;
  }

  // The same, but keeps the best few ways to round so far: the M-algorithm for the closest vector.
  Matrix round_by_beam(const Matrix& factor) const {
    Matrix weights = target_;
    for (int64_t output = 0; output < weights.columns; ++output) {
      std::vector<Path> beam(1);
      for (int64_t k = weights.rows; k-- > 0;) beam = extended(beam, factor, k, output);
      for (int64_t k = 0; k < weights.rows; ++k) weights.row(k)[output] = beam[0].weights[k];
    }
    return weights;
  }

  // Moves one input's weights at a time, where that helps.
  void descend(const Matrix& covariance, Matrix& weights) const {
    const int64_t count = weights.columns;
    std::vector<float> best(count);
    bool moved = true;
    for (int left = covariance.rows > kWidestForAllSweeps ? 1 : kSweeps; left > 0 && moved;
         --left) {
      moved = false;
      const Matrix pulls = product(covariance.view(), errors_of(weights).view(), 1);
      substitute_backward(covariance.view(), count, [&](int64_t k, const float* met, float* moves) {
        const float share = 1 / covariance.row(k)[k];
        const float* pull = pulls.row(k);
        float* row = weights.row(k);
        for (int64_t i = 0; i < count; ++i) best[i] = row[i] + share * (pull[i] - met[i]);
        snap(k, best.data());
        moved = moved || !std::equal(best.begin(), best.end(), row);
        std::transform(best.begin(), best.end(), row, moves, std::minus<>());
        std::ranges::copy(best, row);
      });
    }
  }

  // For each output.
  std::vector<float> losses(const Matrix& covariance, const Matrix& weights) const {
    const Matrix errors = errors_of(weights);
    return column_products(errors, product(covariance.view(), errors.view(), 1));
  }

 private:
  // One output's weights from some input on, and the part of the loss that they settle.
  struct Path {
    std::array<float, kWidestForBeam> weights{};
    float loss = 0;
  };

  // The best ways to go on to input `k`, best first.
  std::vector<Path> extended(const std::vector<Path>& beam, const Matrix& factor, int64_t k,
                             int64_t output) const {
    const float step = steps_.row(k)[output];
    const IntegerRange limits =
        original_.row(k)[output] == 0 ? IntegerRange{0, 0} : limits_[output];
    std::vector<Path> paths;
    for (Path path : beam) {
      float owed = 0;
      for (int64_t j = k + 1; j < factor.columns; ++j)
        owed += factor.row(k)[j] * (target_.row(j)[output] - path.weights[j]);
      const float ideal = target_.row(k)[output] + owed / factor.row(k)[k];
      const auto nearest =
          static_cast<int64_t>(nearest_step(std::isnan(ideal / step) ? 0 : ideal / step, limits));
      const float loss = path.loss;
      for (int64_t steps = std::max<int64_t>(nearest - 1, limits.min);
           steps <= std::min<int64_t>(nearest + 1, limits.max); ++steps) {
        path.weights[k] = step * static_cast<float>(steps);
        const float error = factor.row(k)[k] * (ideal - path.weights[k]);
        path.loss = loss + error * error;
        paths.push_back(path);
      }
    }
    std::ranges::stable_sort(paths, {}, &Path::loss);
    paths.resize(std::min(paths.size(), kBeamWidth));
    return paths;
  }

  Matrix errors_of(const Matrix& weights) const {
    Matrix errors = target_;
    std::ranges::transform(errors.values, weights.values, errors.values.begin(), std::minus<>());
    return errors;
  }

  void snap(int64_t k, float* row) const {
    const float* steps = steps_.row(k);
    const float* original = original_.row(k);
    const IntegerRange* limits = limits_.data();
    for (int64_t i = 0, count = steps_.columns; i < count; ++i) {
      const float step = original[i] == 0 ? 0 : steps[i];
      row[i] = step * nearest_step(row[i] / steps[i], limits[i]);
    }
  }

  Matrix target_;
  Matrix original_;
  Matrix steps_;
  std::span<const IntegerRange> limits_;
};

}  // namespace

Rounder::Rounder(const Moments& moments, const Moments& half) : order_(moments.x_mean().size()) {
  const int64_t size = std::ssize(order_);
  const std::vector<double> covariance = moments.covariance();
  const std::vector<double> cross = moments.cross_covariance();
  const std::vector<double> half_cross = half.cross_covariance();
  double mean = 0;
  for (int64_t i = 0; i < size; ++i) mean += covariance[i * size + i] / static_cast<double>(size);
  const double scarcity =
      static_cast<double>(size) / static_cast<double>(std::max<int64_t>(moments.count(), 1));
  // Dividing by the mean keeps floats in range, whatever the inputs' scale.
  const double unit = mean > 0 ? 1 / mean : 0;
  for (int64_t i = 0; i < size; ++i) {
    variances_.push_back(
        static_cast<float>(covariance[i * size + i] * (1 + kOwnDamping * scarcity) +
                           mean * (kDamping + kDampingPerInput * scarcity)));
  }
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, {}, [&](int i) { return variances_[i]; });
  covariance_ = cross_covariance_ = cross_noise_ = Matrix(size, size);
  for (int64_t row = 0; row < size; ++row) {
    for (int64_t column = 0; column < size; ++column) {
      const int64_t at = order_[row] * size + order_[column];
      covariance_.row(row)[column] = static_cast<float>(covariance[at] * unit);
      cross_covariance_.row(row)[column] = static_cast<float>(cross[at] * unit);
      cross_noise_.row(row)[column] = static_cast<float>((half_cross[at] - cross[at]) * unit);
    }
    covariance_.row(row)[row] = mean > 0 ? static_cast<float>(variances_[order_[row]] * unit) : 1;
  }
  // Eigen stores by columns, so its lower factor is the upper one here.
  factor_ = covariance_;
  Eigen::Map<Eigen::MatrixXf> in_place(factor_.values.data(), size, size);
  const Eigen::LLT<Eigen::Ref<Eigen::MatrixXf>> cholesky(in_place);
}

Matrix Rounder::sorted(const MatrixView& weights) const {
  const Matrix columns = Matrix::copy_of(weights.transposed());
  Matrix result(columns.rows, columns.columns);
  for (int64_t k = 0; k < columns.rows; ++k)
    std::copy_n(columns.row(order_[k]), columns.columns, result.row(k));
  return result;
}

Matrix Rounder::unsorted(const Matrix& columns) const {
  Matrix result(columns.rows, columns.columns);
  for (int64_t k = 0; k < columns.rows; ++k)
    std::copy_n(columns.row(k), columns.columns, result.row(order_[k]));
  return result.transposed();
}

Matrix Rounder::refit(const MatrixView& weights) const {
  Matrix columns = sorted(weights);
  const auto whitened = [&](const Matrix& cross) {
    return solve_lower(factor_.view().transposed(), product(cross.view(), columns.view(), 1));
  };
  // Only the share of the gain that both halves of the samples agree on will hold for new ones.
  Matrix change = whitened(cross_covariance_);
  const Matrix noise = whitened(cross_noise_);
  std::vector<float> shares = column_products(change, change);
  std::ranges::transform(
      shares, column_products(noise, noise), shares.begin(),
      [](float gain, float chance) { return gain > chance ? 1 - chance / gain : 0; });
  change = solve_upper(factor_.view(), change);
  for (int64_t k = 0; k < columns.rows; ++k) {
    for (int64_t i = 0; i < columns.columns; ++i) columns.row(k)[i] += shares[i] * change.row(k)[i];
  }
  return unsorted(columns);
}

Matrix Rounder::round(const MatrixView& target, const MatrixView& original, const MatrixView& steps,
                      std::span<const IntegerRange> limits) const {
  const Lattice lattice(sorted(target), sorted(original), sorted(steps), limits);
  Matrix weights = factor_.rows <= kWidestForBeam ? lattice.round_by_beam(factor_)
                                                  : lattice.round_in_turn(factor_);
  lattice.descend(covariance_, weights);
  if (!lattice.is_pruned()) return unsorted(weights);
  Matrix plain = lattice.nearest_to_original();
  lattice.descend(covariance_, plain);
  const std::vector<float> losses = lattice.losses(covariance_, weights);
  const std::vector<float> plain_losses = lattice.losses(covariance_, plain);
  for (int64_t k = 0; k < weights.rows; ++k) {
    for (int64_t i = 0; i < weights.columns; ++i) {
      if (plain_losses[i] < losses[i]) weights.row(k)[i] = plain.row(k)[i];
    }
  }
  return unsorted(weights);
}

}  // namespace pare
