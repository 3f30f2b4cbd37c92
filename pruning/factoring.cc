#include "pruning/factoring.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pruning/sparse_solver.h"
#include "training/substitution.h"

namespace pare {
namespace {

// The factor that starts as a choice of channels needs this much of its even share of the weights.
constexpr double kShareOfChoosingFactor = 0.88;
// Masks that change by much more than this share in a step are mere noise.
constexpr double kFirstChurn = 0.22;
// Rho starts at the first of these, and then is whatever brings the churn down evenly to nothing.
// The last is for the steps in which the masks are fixed.
constexpr double kStartingRho = 0.1;
constexpr double kLeastRho = 0.01;
constexpr double kMostRho = 1;
constexpr double kSettlingRho = 0.6;
// The masks are still those of the first guess.
constexpr int kStepsAtStartingRho = 4;
// Half way to Peaceman and Rachford ends a few percent lower than either end.
constexpr float kRelaxation = 0.5F;

// A higher rho holds the masks more firmly.
double steered(double rho, double churn, double wanted_churn) {
  constexpr double kNegligibleChurn = 1e-3;
  constexpr double kMostRatio = 2;
  constexpr double kGain = 0.3;
  const double ratio = std::clamp((churn + kNegligibleChurn) / (wanted_churn + kNegligibleChurn),
                                  1 / kMostRatio, kMostRatio);
  return std::clamp(rho * std::pow(ratio, kGain), kLeastRho, kMostRho);
}

// The `count` rows that have the most weight, where each element counts by its scales.
std::vector<int64_t> weightiest_rows(const Matrix& matrix, const std::vector<float>& row_scales,
                                     const std::vector<float>& column_scales, int64_t count) {
  std::vector<double> sums(matrix.rows);
  for (int64_t i = 0; i < matrix.rows; ++i) {
    for (int64_t j = 0; j < matrix.columns; ++j)
      sums[i] += std::pow(matrix.row(i)[j] * row_scales[i] * column_scales[j], 2);
  }
  std::vector<int64_t> rows(matrix.rows);
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, std::greater<>(), [&](int64_t i) { return sums[i]; });
  rows.resize(count);
  return rows;
}

// Factors whose product has those rows of `matrix`, and zeros in the others.
Factors keeping_rows(const Matrix& matrix, const std::vector<int64_t>& rows) {
  const int64_t width = std::ssize(rows);
  Factors factors{Matrix(width, matrix.columns), Matrix(matrix.rows, width)};
  for (int64_t i = 0; i < width; ++i) {
    std::copy_n(matrix.row(rows[i]), matrix.columns, factors.first.row(i));
    factors.second.row(rows[i])[i] = 1;
  }
  return factors;
}

bool chooses_inputs(const Matrix& weights) { return weights.columns <= weights.rows; }

// One factor chooses the weightiest channels of the layer's narrower side, and the other has their
// weights. That is already sparse, and ends better than a start from the singular vectors.
Factors first_guess(const LayerLoss& loss, int64_t width) {
  const std::vector<float>& outputs = loss.outputs().scales;
  const std::vector<float>& inputs = loss.inputs().scales;
  if (!chooses_inputs(loss.start()))
    return keeping_rows(loss.start(), weightiest_rows(loss.start(), outputs, inputs, width));
  const Matrix turned = loss.start().transposed();
  const Factors factors = keeping_rows(turned, weightiest_rows(turned, inputs, outputs, width));
  return {factors.second.transposed(), factors.first.transposed()};
}

// Moves the scale of each inner channel into the second factor.
void give_unit_variance(Factors& factors, const LayerLoss& loss) {
  const std::vector<float> variances =
      column_products(loss.spread(factors.first.view()).transposed(), factors.first.transposed());
  for (int64_t i = 0; i < factors.width(); ++i) {
    const float deviation = variances[i] > 0 ? std::sqrt(variances[i]) : 1;
    for (float& weight : std::span(factors.first.row(i), factors.first.columns))
      weight /= deviation;
    for (int64_t row = 0; row < factors.second.rows; ++row) factors.second.row(row)[i] *= deviation;
  }
}

// Takes a step of ADMM on each factor in turn, with the other at its sparse weights.
class FactorSolver {
 public:
  FactorSolver(const LayerLoss& loss, PatchLayer layer, const Pattern& pattern,
               const Factors& start, int64_t non_zeros, int threads)
      : loss_(loss),
        threads_(threads),
        at_zero_(loss.gradient(Matrix(loss.start().rows, loss.start().columns))),
        first_(with_outputs(layer, start.width()), pattern, start.first, threads),
        second_(dense_layer(start.second), pattern, start.second, threads) {
    const int64_t first_size = std::ssize(start.first.values);
    const int64_t second_size = std::ssize(start.second.values);
    const int64_t zeros = first_size + second_size - non_zeros;
    const double density =
        static_cast<double>(non_zeros) / static_cast<double>(first_size + second_size);
    const bool first_chooses = chooses_inputs(loss.start());
    const auto size = static_cast<double>(first_chooses ? first_size : second_size);
    const int64_t own_zeros =
        std::min<int64_t>(std::llround(size * (1 - kShareOfChoosingFactor * density)), zeros);
    first_zeros_ = first_chooses ? own_zeros : zeros - own_zeros;
    second_zeros_ = zeros - first_zeros_;
  }

  void step(double rho, bool mask_moves) {
    const auto with = [&](int64_t zeros) {
      return SparseSolver::Step{static_cast<float>(rho),
                                mask_moves ? std::optional(zeros) : std::nullopt, kRelaxation};
    };
    step_second(with(second_zeros_));
    step_first(with(first_zeros_));
  }

  double churn() const { return (first_.churn() + second_.churn()) / 2; }
  Factors factors() const { return {first_.sparse(), second_.sparse()}; }

 private:
  static PatchLayer with_outputs(PatchLayer layer, int64_t outputs) {
    layer.geometry.out_channels = layer.weight_shape[0] = to_dimension(outputs);
    return layer;
  }

  static PatchLayer dense_layer(const Matrix& weights) {
    const Shape shape = {to_dimension(weights.rows), to_dimension(weights.columns)};
    return PatchLayer::of({.op = Op::FULLY_CONNECTED}, {1, shape[1]}, shape);
  }

  Matrix times(const MatrixView& a, const MatrixView& b) const { return product(a, b, threads_); }

  // Its inputs are the inner channels.
  void step_second(const SparseSolver::Step& step) {
    const MatrixView first = first_.sparse().view();
    const Matrix covariance = times(loss_.spread(first).view(), first.transposed());
    Matrix gradient = loss_.weighed(times(second_.dense().view(), covariance.view()).view()) +
                      times(at_zero_.view(), first.transposed());
    second_.step(std::move(gradient), loss_.outputs(), Curvature::of_passing(covariance), step);
  }

  // Its outputs count by what the second factor makes of them.
  void step_first(const SparseSolver::Step& step) {
    const MatrixView second = second_.sparse().view();
    const Matrix importance = times(second.transposed(), loss_.weighed(second).view());
    Matrix gradient = times(importance.view(), loss_.spread(first_.dense().view()).view()) +
                      times(second.transposed(), at_zero_.view());
    first_.step(std::move(gradient), Curvature::of_passing(importance), loss_.inputs(), step);
  }

  const LayerLoss& loss_;
  int threads_;
  // The loss's gradient where all weights are zero.
  Matrix at_zero_;
  SparseSolver first_;
  SparseSolver second_;
  int64_t first_zeros_;
  int64_t second_zeros_;
};

}  // namespace

int64_t Factors::non_zeros() const {
  const auto is_kept = [](float weight) { return weight != 0; };
  return std::ranges::count_if(first.values, is_kept) +
         std::ranges::count_if(second.values, is_kept);
}

Factors factor(const LayerLoss& loss, const std::vector<float>& mean_patch, const PatchLayer& layer,
               const Pattern& pattern, int64_t width, int64_t non_zeros, int threads,
               Deadline deadline) {
  Factors factors = first_guess(loss, width);
  give_unit_variance(factors, loss);
  FactorSolver solver(loss, layer, pattern, factors, non_zeros, threads);
  double rho = kStartingRho;
  int taken = 0;
  const int steps = deadline.is_set() ? kMostFactorSteps : kUsualFactorSteps;
  anneal(steps, deadline, [&](double progress, bool mask_moves) {
    if (++taken > kStepsAtStartingRho)
      rho = steered(rho, solver.churn(), kFirstChurn * (1 - progress));
    solver.step(mask_moves ? rho : kSettlingRho, mask_moves);
  });
  factors = solver.factors();
  give_unit_variance(factors, loss);
  for (int64_t i = 0; i < width; ++i) {
    factors.inner_bias.push_back(static_cast<float>(
        -std::inner_product(mean_patch.begin(), mean_patch.end(), factors.first.row(i), 0.0)));
  }
  return factors;
}

}  // namespace pare
