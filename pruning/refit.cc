#include "pruning/refit.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pruning/layer_loss.h"
#include "pruning/sparse_solver.h"
#include "pruning/windows.h"
#include "runtime/base/stopwatch.h"

namespace pare {
namespace {

// With this many rows per weight of an output channel, a fit has little left to learn from more.
constexpr int64_t kRowsPerInput = 200;
// Narrow layers are cheap, so they get at least this many.
constexpr int64_t kFewestRows = 32'768;
// With fewer rows than this, a fit is chance, and so is the verdict on it.
constexpr int64_t kFewestRowsToFit = 16;

// Rho rises from the first to the last, so that the mask moves freely and then settles.
constexpr double kFirstRho = 0.1;
constexpr double kLastRho = 1.5;
// Factors must lower the loss by this share to be worth a node more.
constexpr double kLeastGainOfFactors = 0.1;

struct Fit {
  Matrix weights;
  // If set, the weights are their product.
  std::optional<Factors> factors;
};

Fit fit(const LayerLoss& loss, const LayerRows& rows, const PrunableLayer& layer,
        const Pattern& pattern, Refitter::Goal goal, int threads, Deadline deadline) {
  SparseSolver solver(layer.layer, pattern, loss.start(), threads);
  solver.keep_near_start();
  const Stopwatch watch;
  const int steps = anneal(kRefitSteps, deadline, [&](double progress, bool mask_moves) {
    const auto rho = static_cast<float>(kFirstRho * std::pow(kLastRho / kFirstRho, progress));
    solver.step(loss.gradient(solver.dense()), loss.outputs(), loss.inputs(),
                {rho, mask_moves ? std::optional(goal.zeros) : std::nullopt});
  });
  const double seconds_per_step = watch.milliseconds() / 1000 / steps;
  if (goal.factor_width == 0 ||
      deadline.seconds_left() < kFewestFactorSteps * kCostOfFactorStep * seconds_per_step)
    return {solver.sparse()};

  Factors factors = factor(loss, rows.mean_patch, layer.layer, pattern, goal.factor_width,
                           layer.size() - goal.zeros, threads, deadline);
  Matrix joined = factors.joined(threads);
  const double whole = loss.at(solver.sparse());
  if (!(loss.at(joined) < whole - kLeastGainOfFactors * std::abs(whole))) return {solver.sparse()};
  return {std::move(joined), std::move(factors)};
}

// The weights, and a bias with which each channel keeps its mean after the activation. Pruning
// lowers a channel's variance, which would otherwise lower that mean too.
Matrix with_bias(const Matrix& weights, Matrix start, const LayerRows& rows, int threads) {
  constexpr int64_t kMostRows = 32'768;
  constexpr int kNewtonSteps = 3;
  // Added to the share of rows in which a channel is not clipped, which is its mean's slope.
  constexpr float kLeastSlope = 0.02F;
  start.set_first_columns(weights);
  const int64_t count = std::min(rows.inputs.rows, kMostRows);
  const Matrix values =
      product(rows.inputs.view().row_range(0, count), start.view().transposed(), threads);
  const Clamp clamp = rows.clamp;
  std::vector<float> shifts(weights.rows);
  for (int step = 0; step < kNewtonSteps; ++step) {
    std::vector<float> errors(weights.rows);
    std::vector<float> slopes(weights.rows, kLeastSlope * static_cast<float>(count));
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t j = 0; j < weights.rows; ++j) {
        const float value = values.row(i)[j] + shifts[j];
        errors[j] += rows.targets.row(i)[j] - clamp(value);
        slopes[j] += clamp(value) == value ? 1 : 0;
      }
    }
    for (int64_t j = 0; j < weights.rows; ++j) shifts[j] += errors[j] / slopes[j];
  }
  for (int64_t i = 0; i < weights.rows; ++i) start.row(i)[weights.columns] += shifts[i];
  return start;
}

// The squared error after the activation, weighted by its effect on the model's output.
double harm_of(const Matrix& weights, const LayerRows& rows, const Importance& importance,
               int threads) {
  const Matrix errors = rows.errors(weights, {0, rows.inputs.rows}, threads);
  const Matrix weighed = product(errors.view(), importance.channels.view(), threads);
  return std::inner_product(errors.values.begin(), errors.values.end(), weighed.values.begin(),
                            0.0);
}

}  // namespace

Refitter::Refitter(Model& model, const Model& dense, const Views& views, size_t layer_count,
                   int threads)
    : model_(model),
      threads_(threads),
      sample_count_(views.sample_count()),
      rows_(model, dense, views.split(), layer_count, threads) {}

std::optional<Factors> Refitter::prune(const PrunableLayer& layer, const Importance& importance,
                                       const Pattern& pattern, Goal goal, Deadline deadline) {
  const float of_means = weight_of_means(layer, sample_count_, importance.correlation);
  const int64_t wanted = std::max(kRowsPerInput * layer.layer.fan_in(), kFewestRows);
  const LayerRows rows = rows_.for_fitting(layer, wanted, of_means > 0);
  const LayerRows unseen = rows_.for_judging(layer);
  const Matrix start = rows.read(model_, layer);
  prune_by_magnitude(model_, layer, pattern, goal.zeros);
  if (rows.inputs.rows < kFewestRowsToFit || unseen.inputs.rows == 0) return {};

  const LayerLoss loss(rows, start, importance, of_means, threads_);
  Fit found = fit(loss, rows, layer, pattern, goal, threads_, deadline);
  const Matrix fitted = with_bias(found.weights, start, rows, threads_);
  const auto harm = [&](const Matrix& weights) {
    return harm_of(weights, unseen, importance, threads_);
  };
  if (!(harm(unseen.taken_from(rows, fitted)) < harm(unseen.read(model_, layer)))) return {};
  rows.write(model_, layer, fitted);
  return std::move(found.factors);
}

void prune_by_magnitude(Model& model, const PrunableLayer& layer, const Pattern& pattern,
                        int64_t zeros) {
  Matrix weights = layer.read(model);
  apply_mask(select_mask(magnitudes(weights), layer.layer, pattern, zeros), weights);
  layer.write(model, weights);
}

}  // namespace pare
