#include "pruning/structured/dense_refit.h"

#include <algorithm>
#include <numeric>

#include "pruning/layer_rows.h"
#include "runtime/ops/arithmetic.h"

namespace pare {
namespace {

constexpr int64_t kRidgeRowsPerInput = 24;
constexpr int64_t kFewestRidgeRows = 16'384;
// The time to solve grows with the cube of the inputs. A wider layer keeps its folded weights.
constexpr int64_t kMostInputs = 8192;
// The present weights count as much as this many rows per input.
constexpr double kPriorRowsPerInput = 0.5;
constexpr double kLeastRidge = 1e-3;
// Each step corrects the error that the activation leaves.
constexpr int kStepsWithActivation = 3;

std::vector<int64_t> columns_in_use(const Matrix& weights) {
  std::vector<int64_t> columns;
  for (int64_t column = 0; column < weights.columns; ++column) {
    bool is_used = column + 1 == weights.columns;  // the bias
    for (int64_t row = 0; row < weights.rows && !is_used; ++row)
      is_used = weights.row(row)[column] != 0;
    if (is_used) columns.push_back(column);
  }
  return columns;
}

Matrix only_columns(const Matrix& matrix, const std::vector<int64_t>& columns) {
  Matrix result(matrix.rows, std::ssize(columns));
  for (int64_t row = 0; row < matrix.rows; ++row) {
    for (int64_t i = 0; i < result.columns; ++i) result.row(row)[i] = matrix.row(row)[columns[i]];
  }
  return result;
}

Matrix errors_of(const Matrix& inputs, const Matrix& weights, const Matrix& targets, Clamp clamp,
                 int threads) {
  Matrix errors = product(inputs.view(), weights.transposed().view(), threads);
  for (size_t i = 0; i < errors.values.size(); ++i)
    errors.values[i] = targets.values[i] - clamp(errors.values[i]);
  return errors;
}

double loss_of(const LayerRows& rows, const Matrix& weights, Clamp clamp, int threads) {
  const std::vector<float> errors =
      errors_of(rows.inputs, weights, rows.targets, clamp, threads).values;
  return std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0);
}

// Returns what it adds to the diagonal. The bias, which is last, gets none: the mean is always
// known.
std::vector<float> add_ridges(Matrix& normal, int64_t rows) {
  // A seldom active input has next to no variance in the rows, and its weight must not grow for
  // that.
  constexpr double kShareOfMean = 0.1;
  constexpr double kLeastMean = 1e-20;
  const int64_t inputs = normal.rows - 1;
  const double share =
      kLeastRidge + kPriorRowsPerInput * static_cast<double>(inputs) / static_cast<double>(rows);
  double mean = kLeastMean;
  for (int64_t i = 0; i < inputs; ++i) mean += normal.row(i)[i] / static_cast<double>(inputs);
  std::vector<float> ridges(normal.rows);
  for (int64_t i = 0; i < inputs; ++i) {
    ridges[i] = static_cast<float>(share * (normal.row(i)[i] + kShareOfMean * mean));
    normal.row(i)[i] += ridges[i];
  }
  return ridges;
}

Matrix solve(const Matrix& inputs, const Matrix& start, const Matrix& targets,
             Activation activation, int threads) {
  Matrix normal = product(inputs.view().transposed(), inputs.view(), threads);
  const std::vector<float> ridges = add_ridges(normal, inputs.rows);
  const Cholesky divisor(std::move(normal));

  Matrix weights = start;
  for (int step = 0; step < (activation == Activation::NONE ? 1 : kStepsWithActivation); ++step) {
    const Matrix errors = errors_of(inputs, weights, targets, Clamp::of(activation), threads);
    Matrix pull = product(errors.view().transposed(), inputs.view(), threads);
    for (size_t i = 0; i < pull.values.size(); ++i)
      pull.values[i] -= ridges[i % ridges.size()] * (weights.values[i] - start.values[i]);
    std::ranges::transform(weights.values, divisor.divide(std::move(pull)).values,
                           weights.values.begin(), std::plus<>());
  }
  return weights;
}

}  // namespace

DenseRefitter::DenseRefitter(Model& model, const Model& dense, const Views& views,
                             size_t layer_count, int threads)
    : model_(model), threads_(threads), rows_(model, dense, views.split(), layer_count, threads) {}

void DenseRefitter::refit(const PrunableLayer& layer) {
  const int64_t fan_in = layer.layer.fan_in();
  if (fan_in > kMostInputs) return;
  LayerRows rows =
      rows_.for_fitting(layer, std::max(kRidgeRowsPerInput * fan_in, kFewestRidgeRows));
  const LayerRows unseen = rows_.for_judging(layer);
  const Activation activation = layer.first_node(model_).activation();
  Matrix weights = rows.read(model_, layer);
  const std::vector<int64_t> columns = columns_in_use(weights);
  rows.inputs = only_columns(rows.inputs, columns);
  const Matrix fitted =
      solve(rows.inputs, only_columns(weights, columns), rows.targets, activation, threads_);
  for (int64_t row = 0; row < weights.rows; ++row) {
    for (int64_t i = 0; i < fitted.columns; ++i) weights.row(row)[columns[i]] = fitted.row(row)[i];
  }
  const Clamp clamp = Clamp::of(activation);
  if (loss_of(unseen, unseen.taken_from(rows, weights), clamp, threads_) <
      loss_of(unseen, unseen.read(model_, layer), clamp, threads_))
    rows.write(model_, layer, weights);
}

}  // namespace pare
