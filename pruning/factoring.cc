#include "pruning/factoring.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "pruning/sparse_solver.h"
#include "training/substitution.h"

namespace pare {
namespace {

// A narrower layer holds few of a model's weights, and a node more would slow it.
constexpr int64_t kNarrowestLayer = 128;
// Factors that are wider than this gain little more.
constexpr double kMostGrowth = 1.5;
// Kernels take channels in tiles.
constexpr int64_t kWidthStep = 8;
// The factor that starts as a choice of channels needs this much of its even share of the weights.
constexpr double kShareOfChoosingFactor = 0.88;
// Two masks have far more to try than one, so they start looser and take longer.
constexpr Annealing kFactorAnnealing{.first_rho = 0.05, .last_rho = 0.6, .steps = 160};

bool can_be_factored(const Model& model, const PrunableLayer& layer) {
  const Tensor& output = layer.graph_in(model).tensors[layer.first_node(model).outputs[0]];
  return !output.shape.empty() && !layer.is_in_body() && layer.nodes.size() == 1 &&
         LayerRows::suits(model, layer) &&
         std::min(layer.layer.outputs(), layer.layer.fan_in()) >= kNarrowestLayer &&
         !layer.is_pruned(model);
}

int64_t width_at(const PatchLayer& layer, double growth) {
  const int64_t width = std::min(
      {static_cast<int64_t>(growth / growth_at(layer, 1) + 1e-6), layer.outputs(), layer.fan_in()});
  return width / kWidthStep * kWidthStep;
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

Matrix transposed(const Matrix& matrix) { return Matrix::copy_of(matrix.view().transposed()); }

bool chooses_inputs(const Matrix& weights) { return weights.columns <= weights.rows; }

// One factor chooses the weightiest channels of the layer's narrower side, and the other has their
// weights. That is already sparse, and ends better than a start from the singular vectors.
Factors first_guess(const LayerLoss& loss, int64_t width) {
  const std::vector<float>& outputs = loss.outputs().scales;
  const std::vector<float>& inputs = loss.inputs().scales;
  if (!chooses_inputs(loss.start()))
    return keeping_rows(loss.start(), weightiest_rows(loss.start(), outputs, inputs, width));
  const Matrix turned = transposed(loss.start());
  const Factors factors = keeping_rows(turned, weightiest_rows(turned, inputs, outputs, width));
  return {transposed(factors.second), transposed(factors.first)};
}

// Moves the scale of each inner channel into the second factor.
void give_unit_variance(Factors& factors, const LayerLoss& loss) {
  const std::vector<float> variances =
      column_products(transposed(loss.spread(factors.first.view())), transposed(factors.first));
  for (int64_t i = 0; i < factors.width(); ++i) {
    const float deviation = variances[i] > 0 ? std::sqrt(variances[i]) : 1;
    for (float& weight : std::span(factors.first.row(i), factors.first.columns))
      weight /= deviation;
    for (int64_t row = 0; row < factors.second.rows; ++row) factors.second.row(row)[i] *= deviation;
  }
}

Matrix sum_of(Matrix a, const Matrix& b) {
  std::ranges::transform(a.values, b.values, a.values.begin(), std::plus<>());
  return a;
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

  void step(float rho, bool mask_moves) {
    const auto with = [&](int64_t zeros) {
      return SparseSolver::Step{rho, mask_moves ? std::optional(zeros) : std::nullopt};
    };
    step_second(with(second_zeros_));
    step_first(with(first_zeros_));
  }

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
    Matrix gradient = sum_of(loss_.weighed(times(second_.dense().view(), covariance.view()).view()),
                             times(at_zero_.view(), first.transposed()));
    second_.step(std::move(gradient), loss_.outputs(), Curvature::of_wide(covariance), step);
  }

  // Its outputs count by what the second factor makes of them.
  void step_first(const SparseSolver::Step& step) {
    const MatrixView second = second_.sparse().view();
    const Matrix importance = times(second.transposed(), loss_.weighed(second).view());
    Matrix gradient = sum_of(times(importance.view(), loss_.spread(first_.dense().view()).view()),
                             times(second.transposed(), at_zero_.view()));
    first_.step(std::move(gradient), Curvature::of_wide(importance), loss_.inputs(), step);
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

double growth_at(const PatchLayer& layer, int64_t width) {
  return static_cast<double>(width * (layer.outputs() + layer.fan_in())) /
         static_cast<double>(layer.outputs() * layer.fan_in());
}

// The extra multiplies go first to the layers that run at the fewest positions.
std::vector<int64_t> factor_widths(const Model& model, const std::vector<PrunableLayer>& layers,
                                   double extra_multiplies) {
  double extra = 0;
  for (const PrunableLayer& layer : all_layers(model))
    extra += extra_multiplies * static_cast<double>(layer.multiplies);
  std::map<int64_t, std::vector<size_t>> by_positions;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (can_be_factored(model, layers[i])) by_positions[layers[i].layer.positions()].push_back(i);
  }
  std::vector<int64_t> widths(layers.size());
  for (const auto& [positions, group] : by_positions) {
    double multiplies = 0;
    for (const size_t i : group) multiplies += static_cast<double>(layers[i].multiplies);
    const double growth =
        std::min(1 + std::max(extra, 0.0) / std::max(multiplies, 1.0), kMostGrowth);
    for (const size_t i : group) widths[i] = width_at(layers[i].layer, growth);
    extra -= (growth - 1) * multiplies;
  }
  return widths;
}

Factors factor(const LayerLoss& loss, const std::vector<float>& mean_patch, const PatchLayer& layer,
               const Pattern& pattern, int64_t width, int64_t non_zeros, int threads,
               Deadline deadline) {
  Factors factors = first_guess(loss, width);
  give_unit_variance(factors, loss);
  FactorSolver solver(loss, layer, pattern, factors, non_zeros, threads);
  kFactorAnnealing.run(deadline, [&](float rho, bool mask_moves) { solver.step(rho, mask_moves); });
  factors = solver.factors();
  give_unit_variance(factors, loss);
  for (int64_t i = 0; i < width; ++i) {
    factors.inner_bias.push_back(static_cast<float>(
        -std::inner_product(mean_patch.begin(), mean_patch.end(), factors.first.row(i), 0.0)));
  }
  return factors;
}

}  // namespace pare
