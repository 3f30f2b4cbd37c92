#include "pruning/sparse_solver.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "training/data/parallel.h"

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
void for_each_element(const Matrix& matrix, int threads, const Visit& visit) {
  constexpr int64_t kElementsPerThread = 32'768;
  const int64_t rows = matrix.rows;
  const int64_t parts = std::clamp<int64_t>(rows * matrix.columns / kElementsPerThread, 1, threads);
  parallel_for(parts, threads, [&](int64_t part, int) {
    const int64_t columns = matrix.columns;
    for (int64_t row = rows * part / parts; row < rows * (part + 1) / parts; ++row) {
      for (int64_t column = 0; column < columns; ++column)
        visit(row * columns + column, row, column);
    }
  });
}

// Newton's step for a `pull` and the curvatures' unit parts, with `rho` added to all curvature.
Matrix newton_step(const MatrixView& pull, const Curvature& rows, const Curvature& columns,
                   float rho, int threads) {
  const float caution = std::max(kLeastCaution * rows.understated * columns.understated, 1.0F);
  std::vector<float> factors;
  for (const float value : columns.unit.values) factors.push_back(caution * value + columns.ridge);
  const std::vector<MatrixView> basis = columns.unit.vectors.view();
  const Matrix turned = product(rows.unit.vectors.view(), pull, threads);
  const Matrix rotated = product(turned.view(), columns.unit.vectors.transposed(), threads);
  Matrix curved = rows.unit.divide(rotated, factors, rho);
  if (columns.is_complete())
    return product(rows.unit.vectors.transposed(), product(curved.view(), basis, threads).view(),
                   threads);
  // Directions without a vector have no curvature. All move as those do, and the others then make
  // up the difference.
  const auto as_if_flat = [&](const Matrix& matrix) {
    return rows.unit.divide(matrix, std::vector(matrix.columns, columns.ridge), rho);
  };
  const Matrix rest = product((std::move(curved) - as_if_flat(rotated)).view(), basis, threads);
  return product(rows.unit.vectors.transposed(), (as_if_flat(turned) + rest).view(), threads);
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
  for_each_element(gradient, threads_, [&](int64_t i, int64_t row, int64_t column) {
    const float scale = outputs.scales[row] * inputs.scales[column];
    const float gap = dense_.values[i] - sparse_.values[i] + dual_.values[i];
    gradient.values[i] = gradient.values[i] / scale + step.rho * scale * gap;
  });
  const Matrix move =
      inputs.unit.is_diagonal()
          ? newton_step(gradient.view(), outputs, inputs, step.rho, threads_)
          : newton_step(gradient.view().transposed(), inputs, outputs, step.rho, threads_)
                .transposed();
  for_each_element(dense_, threads_, [&](int64_t i, int64_t row, int64_t column) {
    dense_.values[i] -= move.values[i] / (outputs.scales[row] * inputs.scales[column]);
    dual_.values[i] += dense_.values[i] + step.relaxation * (dense_.values[i] - sparse_.values[i]);
  });
  if (step.zeros) choose_mask(outputs, inputs, *step.zeros);
  project();
}

// Until `project` is done, the dual includes the dense weights.
void SparseSolver::choose_mask(const Curvature& outputs, const Curvature& inputs, int64_t zeros) {
  Matrix scores = dual_;
  for_each_element(scores, threads_, [&](int64_t i, int64_t row, int64_t column) {
    const float scaled = scores.values[i] * outputs.scales[row] * inputs.scales[column];
    scores.values[i] = scaled * scaled;
  });
  const Mask before =
      std::exchange(mask_, select_mask(std::move(scores), layer_, pattern_, zeros, start_mask_));
  const int64_t arrivals = std::transform_reduce(mask_.begin(), mask_.end(), before.begin(),
                                                 int64_t{0}, std::plus<>(), std::greater<>());
  churn_ = static_cast<double>(arrivals) /
           static_cast<double>(std::max<int64_t>(std::ssize(mask_) - zeros, 1));
}

void SparseSolver::project() {
  const auto kept = static_cast<double>(std::max<int64_t>(std::ranges::count(mask_, 1), 1));
  const auto growth = static_cast<float>(
      std::sqrt(std::max(1.0, kUsualDensity * static_cast<double>(mask_.size()) / kept)));
  for_each_element(sparse_, threads_, [&](int64_t i, int64_t row, int64_t) {
    const float limit = growth * limits_[row];
    sparse_.values[i] = mask_[i] != 0 ? std::clamp(dual_.values[i], -limit, limit) : 0;
    dual_.values[i] -= sparse_.values[i];
  });
}

int anneal(int steps, Deadline deadline, const std::function<void(double, bool)>& take) {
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
  for (int step = 1; step <= steps; step = after(step), ++taken)
    take(std::min((step - 1.0) / (last_move - 1), 1.0), step <= last_move);
  return taken;
}

}  // namespace pare
