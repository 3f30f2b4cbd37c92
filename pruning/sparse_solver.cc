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
// A step that is up to twice too long still converges. So it may count on this share of the most
// that the curvature can be.
constexpr float kLeastCaution = 0.75F;

// Calls visit(index, row, column) for each element.
template <typename Visit>
void for_each_element(const Matrix& matrix, const Visit& visit) {
  for (int64_t row = 0, rows = matrix.rows, columns = matrix.columns; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) visit(row * columns + column, row, column);
  }
}

// Newton's step for a `pull` and the curvatures' unit parts, with `rho` added to all curvature.
Matrix newton_step(const Matrix& pull, const Curvature& outputs, const Curvature& inputs, float rho,
                   int threads) {
  const float caution = std::max(kLeastCaution * outputs.understated * inputs.understated, 1.0F);
  const auto share_at = [&](int64_t row, float of_inputs) {
    return 1 / (outputs.unit.values[row] * (caution * of_inputs + inputs.ridge) + rho);
  };
  // Directions without an eigenvector have no curvature. All move as those do, and the eigenbasis
  // then makes up the difference.
  const float flat = inputs.is_complete() ? 0 : 1;
  Matrix move = product(outputs.unit.vectors.view(), pull.view(), threads);
  Matrix rotated = product(move.view(), inputs.unit.vectors.transposed(), threads);
  for_each_element(rotated, [&](int64_t i, int64_t row, int64_t column) {
    rotated.values[i] *= share_at(row, inputs.unit.values[column]) - flat * share_at(row, 0);
  });
  const Matrix curved = product(rotated.view(), inputs.unit.vectors.view(), threads);
  for_each_element(move, [&](int64_t i, int64_t row, int64_t) {
    move.values[i] = curved.values[i] + flat * share_at(row, 0) * move.values[i];
  });
  return product(outputs.unit.vectors.transposed(), move.view(), threads);
}

}  // namespace

SparseSolver::SparseSolver(const PatchLayer& layer, const Pattern& pattern, const Matrix& start,
                           int threads)
    : layer_(layer),
      pattern_(pattern),
      threads_(threads),
      dense_(start),
      sparse_(start),
      dual_(start.rows, start.columns),
      mask_(mask_of(start.view())),
      limits_(start.rows, INFINITY) {}

void SparseSolver::keep_near_start() {
  start_mask_ = mask_;
  for (int64_t row = 0; row < dense_.rows; ++row) {
    limits_[row] = 0;
    for (const float weight : std::span(dense_.row(row), dense_.columns))
      limits_[row] = std::max(limits_[row], std::abs(weight));
  }
  const float layer_peak = std::ranges::max(limits_);
  for (float& limit : limits_)
    limit = std::min(kMostRowGrowth * limit, kMostLayerGrowth * layer_peak);
}

void SparseSolver::step(Matrix gradient, const Curvature& outputs, const Curvature& inputs,
                        const Step& step) {
  for_each_element(gradient, [&](int64_t i, int64_t row, int64_t column) {
    const float scale = outputs.scales[row] * inputs.scales[column];
    const float gap = dense_.values[i] - sparse_.values[i] + dual_.values[i];
    gradient.values[i] = gradient.values[i] / scale + step.rho * scale * gap;
  });
  const Matrix move = newton_step(gradient, outputs, inputs, step.rho, threads_);
  for_each_element(dense_, [&](int64_t i, int64_t row, int64_t column) {
    dense_.values[i] -= move.values[i] / (outputs.scales[row] * inputs.scales[column]);
    dual_.values[i] += dense_.values[i];
  });
  if (step.zeros) choose_mask(outputs, inputs, *step.zeros);
  project();
}

// Until `project` is done, the dual includes the dense weights.
void SparseSolver::choose_mask(const Curvature& outputs, const Curvature& inputs, int64_t zeros) {
  Matrix scores = dual_;
  for_each_element(scores, [&](int64_t i, int64_t row, int64_t column) {
    const float scaled = scores.values[i] * outputs.scales[row] * inputs.scales[column];
    scores.values[i] = scaled * scaled;
  });
  mask_ = select_mask(std::move(scores), layer_, pattern_, zeros, start_mask_);
}

void SparseSolver::project() {
  const auto kept = static_cast<double>(std::max<int64_t>(std::ranges::count(mask_, 1), 1));
  const auto growth = static_cast<float>(
      std::sqrt(std::max(1.0, kUsualDensity * static_cast<double>(mask_.size()) / kept)));
  for_each_element(sparse_, [&](int64_t i, int64_t row, int64_t) {
    const float limit = growth * limits_[row];
    sparse_.values[i] = mask_[i] != 0 ? std::clamp(dual_.values[i], -limit, limit) : 0;
    dual_.values[i] -= sparse_.values[i];
  });
}

int Annealing::run(Deadline deadline, const std::function<void(float, bool)>& take) const {
  constexpr int kSettlingSteps = 6;
  constexpr int kFewestSteps = 8;
  const int last_move = steps - kSettlingSteps;
  const double seconds = deadline.seconds_left();
  // The next step, or a later one if the clock is ahead. The last of each kind is never skipped.
  const auto after = [&](int step) {
    if (!deadline.is_set()) return step + 1;
    const double used = seconds > 0 ? 1 - deadline.seconds_left() / seconds : 1;
    const int next =
        std::clamp(static_cast<int>(used * steps), step + 1, step + steps / kFewestSteps);
    if (step < last_move) return std::min(next, last_move);
    return step < steps ? std::min(next, steps) : next;
  };
  int taken = 0;
  for (int step = 1; step <= steps; step = after(step), ++taken) {
    const double progress = std::min((step - 1.0) / (last_move - 1), 1.0);
    take(static_cast<float>(first_rho * std::pow(last_rho / first_rho, progress)),
         step <= last_move);
  }
  return taken;
}

}  // namespace pare
