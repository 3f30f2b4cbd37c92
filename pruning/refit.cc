#include "pruning/refit.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pruning/layer_rows.h"
#include "pruning/sparse_solver.h"
#include "pruning/windows.h"
#include "training/data/parallel.h"
#include "training/kernels.h"

namespace pare {
namespace {

// With this many rows per weight of an output channel, a fit has little left to learn from more.
constexpr int64_t kRowsPerInput = 200;
// Narrow layers are cheap, so they get at least this many.
constexpr int64_t kFewestRows = 32'768;
// Few enough for a product's operands to stay in the cache, and a multiple of the six rows
// that the product's kernel takes at a time, and of a window.
constexpr int64_t kRowsAtOnce = 504;
// About this share of the squared error lies in the windows' means. It keeps the loss on its scale.
constexpr float kShareOfMeans = 0.4F;
// With fewer rows than this, a fit is chance, and so is the verdict on it.
constexpr int64_t kFewestRowsToFit = 16;

// Sparsity rises over the first steps. The mask then settles as the rho grows, and at last it
// is fixed while the steps get smaller.
constexpr int kRampSteps = 10;
constexpr int kMaskSteps = 70;
constexpr int kSteps = 86;
constexpr double kFirstRho = 0.15;
constexpr double kLastRho = 2;
constexpr double kFinalSlowing = 5;
// Rare, large activations can make the steps overshoot. Each attempt is more cautious.
constexpr std::array kCautions = {3.5, 12.0, 50.0, 1000.0};

// The error after the activation, weighted by its effect on the model's output. So where the dense
// layer is clipped, any value beyond the clip is right.
class ClippedLoss {
 public:
  struct Result {
    Matrix gradient;
    double loss = 0;
  };

  // See `weight_of_means` for `of_means`.
  ClippedLoss(const LayerRows& rows, const BlockDiagonal& importance, Clamp clamp, float of_means,
              int64_t batch, int threads)
      : rows_(rows),
        importance_(importance),
        clamp_(clamp),
        of_means_(of_means),
        threads_(threads),
        batch_(batch) {}

  // On the next batch of rows.
  Result at(const Matrix& weights) {
    if (next_ + batch_ > rows_.inputs.rows) next_ = 0;
    const Matrix transposed = Matrix::copy_of(weights.view().transposed());
    std::vector<Result> parts(threads_);
    parallel_for(threads_, threads_, [&](int64_t part, int) {
      parts[part].gradient = Matrix(weights.rows, weights.columns);
      const int64_t end = start_of(part + 1);
      for (int64_t first = start_of(part); first < end; first += kRowsAtOnce)
        add(transposed, first, std::min(kRowsAtOnce, end - first), parts[part]);
    });
    next_ += batch_;
    for (int part = 1; part < threads_; ++part) {
      add_rows(parts[part].gradient.row(0), std::ssize(weights.values), 1,
               parts[0].gradient.row(0));
      parts[0].loss += parts[part].loss;
    }
    return std::move(parts[0]);
  }

 private:
  // Threads share out whole windows.
  int64_t start_of(int64_t part) const {
    return next_ + batch_ / rows_.window * part / threads_ * rows_.window;
  }

  Matrix with_means(Matrix errors) const {
    const float scale = 1 / (1 + kShareOfMeans * of_means_);
    const float of_sum = of_means_ / static_cast<float>(rows_.window);
    for (int64_t first = 0; first < errors.rows && of_means_ > 0; first += rows_.window) {
      std::vector<float> sums(errors.columns);
      add_rows(errors.row(first), errors.columns, rows_.window, sums.data());
      for (int64_t i = first; i < first + rows_.window; ++i) {
        std::transform(sums.begin(), sums.end(), errors.row(i), errors.row(i),
                       [=](float sum, float own) { return scale * (own + of_sum * sum); });
      }
    }
    return errors;
  }

  void add(const Matrix& transposed, int64_t first, int64_t count, Result& sum) const {
    const MatrixView inputs = rows_.inputs.view().row_range(first, count);
    Matrix errors = product(inputs, transposed.view(), 1);
    std::vector<float> shares(errors.values.size());
    const float* targets = rows_.targets.row(first);
    const float share = 1 / static_cast<float>(batch_);
    const Clamp clamp = clamp_;
    for (size_t i = 0; i < shares.size(); ++i) {
      const float y = clamp(errors.values[i]);
      errors.values[i] = y - targets[i];
      // A value that is clipped but should not be is still pulled back.
      const bool rightly_clipped = (y == targets[i]) & ((y == clamp.min) | (y == clamp.max));
      shares[i] = rightly_clipped ? 0 : share;
    }
    Matrix pulls = product(with_means(errors).view(), importance_.view(), 1);
    std::ranges::transform(pulls.values, shares, pulls.values.begin(), std::multiplies<>());
    sum.loss += std::transform_reduce(pulls.values.begin(), pulls.values.end(),
                                      errors.values.begin(), 0.0F);
    add_product(pulls.view().transposed(), inputs, sum.gradient.row(0), sum.gradient.columns);
  }

  const LayerRows& rows_;
  const BlockDiagonal& importance_;
  Clamp clamp_;
  float of_means_;
  int threads_;
  int64_t batch_;
  int64_t next_ = 0;
};

SparseSolver::Step step_at(int step, int64_t zeros, double caution) {
  const auto progress = [&](int from, int to) {
    return std::clamp(1.0 * (step - from) / (to - from), 0.0, 1.0);
  };
  const double rho = kFirstRho * std::pow(kLastRho / kFirstRho, progress(0, kMaskSteps));
  SparseSolver::Step result{
      static_cast<float>(rho),
      static_cast<float>(caution * std::pow(kFinalSlowing, progress(kMaskSteps, kSteps)))};
  const double reached = 1 - std::pow(1 - progress(0, kRampSteps), 3);
  if (step <= kMaskSteps) result.zeros = std::llround(reached * static_cast<double>(zeros));
  return result;
}

// The next step, or a later one if the clock is ahead. The last update of the mask is never
// skipped.
int step_after(int step, double share_of_time_used) {
  constexpr int kLongestStride = 8;
  const int next = std::clamp(static_cast<int>(share_of_time_used * kSteps), step + 1,
                              step + (step < kRampSteps ? kRampSteps / 2 : kLongestStride));
  return step < kMaskSteps ? std::min(next, kMaskSteps) : next;
}

// False as soon as the loss passes `limit`.
bool solve(SparseSolver& solver, ClippedLoss& loss, int64_t zeros, double caution, double limit,
           Deadline deadline) {
  const double seconds = deadline.seconds_left();
  const auto time_used = [&] {
    if (!deadline.is_set()) return 0.0;
    return seconds > 0 ? 1 - deadline.seconds_left() / seconds : 1;
  };
  for (int step = 1; step <= kSteps; step = step_after(step, time_used())) {
    const ClippedLoss::Result result = loss.at(solver.dense());
    if (!(result.loss <= limit)) return false;
    solver.step(result.gradient, step_at(step, zeros, caution));
  }
  return true;
}

// Nothing if even the most cautious steps overshoot.
std::optional<Matrix> fit(const LayerRows& rows, const Model& model, const PrunableLayer& layer,
                          const Importance& importance, float of_means, const Pattern& pattern,
                          int64_t zeros, int threads, Deadline deadline) {
  ClippedLoss loss(rows, importance.after_activation,
                   Clamp::of(layer.first_node(model).activation()), of_means, rows.batch_size(),
                   threads);
  const Matrix start = rows.read(model, layer);
  const Curvature inputs = rows.input_curvature(threads);
  // Doing much worse than no weights at all means that the steps overshoot.
  const double hopeless =
      2 * (loss.at(Matrix(start.rows, start.columns)).loss + loss.at(start).loss);
  for (const double caution : kCautions) {
    SparseSolver solver(layer.layer, pattern, start, importance.before_activation, inputs, threads);
    if (solve(solver, loss, zeros, caution, hopeless, deadline)) return solver.sparse();
  }
  return {};
}

}  // namespace

Refitter::Refitter(Model& model, const Model& dense, const Views& views, size_t layer_count,
                   int threads)
    : model_(model),
      threads_(threads),
      sample_count_(views.sample_count()),
      rows_(model, dense, views.split(), layer_count, threads) {}

void Refitter::prune(const PrunableLayer& layer, const Importance& importance,
                     const Pattern& pattern, int64_t zeros, Deadline deadline) {
  const float of_means = weight_of_means(layer, sample_count_, importance.correlation);
  const int64_t wanted = std::max(kRowsPerInput * layer.layer.fan_in(), kFewestRows);
  const LayerRows rows = rows_.for_fitting(layer, wanted, of_means > 0);
  const LayerRows unseen = rows_.for_judging(layer);
  const std::optional<Matrix> fitted =
      rows.inputs.rows < kFewestRowsToFit || unseen.inputs.rows == 0
          ? std::nullopt
          : fit(rows, model_, layer, importance, of_means, pattern, zeros, threads_, deadline);

  prune_by_magnitude(model_, layer, pattern, zeros);
  if (!fitted) return;
  ClippedLoss judge(unseen, importance.after_activation,
                    Clamp::of(layer.first_node(model_).activation()), 0, unseen.inputs.rows,
                    threads_);
  const double loss_with = judge.at(unseen.taken_from(rows, *fitted)).loss;
  const double loss_without = judge.at(unseen.read(model_, layer)).loss;
  if (loss_with < loss_without) rows.write(model_, layer, *fitted);
}

void prune_by_magnitude(Model& model, const PrunableLayer& layer, const Pattern& pattern,
                        int64_t zeros) {
  Matrix weights = layer.read(model);
  apply_mask(select_mask(magnitudes(weights), layer.layer, pattern, zeros), weights);
  layer.write(model, weights);
}

}  // namespace pare
