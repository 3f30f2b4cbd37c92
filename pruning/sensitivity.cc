#include "pruning/sensitivity.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "pruning/layer_loss.h"
#include "pruning/output_distance.h"
#include "pruning/sparse_solver.h"
#include "training/data/progress.h"

namespace pare {
namespace {

constexpr std::array kSparsities = {0.1, 0.25, 0.4, 0.5, 0.6, 0.7, 0.8, 0.87, 0.92, 0.96, 0.985};
// The one at which the model's output is compared with the dense one's.
constexpr size_t kMeasuredPoint = 5;
// The solver's steps at each sparsity.
constexpr std::array kRhos = {0.2F, 0.4F, 0.8F};
constexpr int64_t kQuickRowsPerInput = 12;
constexpr int64_t kFewestQuickRows = 8192;

// The curve by the solver's own loss. Leaves the layer of `pruned` at the measured sparsity.
Sensitivity assumed_curve(Watcher& dense, const PrunableLayer& layer, const Importance& importance,
                          const Pattern& pattern, Model& pruned) {
  const LayerRows rows = LayerRows::collect(
      dense, nullptr, layer, std::max(kQuickRowsPerInput * layer.layer.fan_in(), kFewestQuickRows));
  if (rows.inputs.rows == 0) return {};
  Matrix weights = rows.read(dense.model(), layer);
  const LayerLoss loss(rows, weights, importance, 0, dense.threads());
  SparseSolver solver(layer.layer, pattern, loss.start(), dense.threads());
  solver.keep_near_start();
  Sensitivity curve{{kSparsities.begin(), kSparsities.end()}};
  for (const double sparsity : kSparsities) {
    const int64_t zeros = std::llround(sparsity * static_cast<double>(layer.size()));
    for (const float rho : kRhos)
      solver.step(loss.gradient(solver.dense()), loss.outputs(), loss.inputs(), {rho, zeros});
    curve.losses.push_back(importance.weight * loss.at(solver.sparse()));
    if (sparsity != kSparsities[kMeasuredPoint]) continue;
    weights.set_first_columns(solver.sparse());
    rows.write(pruned, layer, weights);
  }
  return curve;
}

// Scales the curves of layers that were pruned together, so that they add up to the true loss.
void match_measured(std::span<Sensitivity> curves, double measured) {
  double assumed = 0;
  for (const Sensitivity& curve : curves)
    assumed += curve.losses.empty() ? 0 : curve.losses[kMeasuredPoint];
  if (assumed <= 0) return;
  for (Sensitivity& curve : curves) {
    for (double& loss : curve.losses) loss *= measured / assumed;
  }
}

}  // namespace

std::vector<Sensitivity> measure_sensitivity(const Model& model,
                                             const std::vector<PrunableLayer>& layers,
                                             const std::vector<Importance>& importance,
                                             const Pattern& pattern, const Views& views,
                                             const Views& measuring, int threads,
                                             Deadline deadline) {
  std::vector<Sensitivity> curves(layers.size());
  if (views.size() < kFewestViewsToMeasure) return curves;
  const OutputDistance distance(model, measuring, threads);
  Progress progress("measuring sensitivity", std::ssize(layers));
  Watcher dense(model, views, layers.size(), threads);
  for (const Band& group : layer_groups(layers.size())) {
    if (deadline.has_passed()) break;
    Model pruned = model;
    for (int64_t i = group.first; i < group.first + group.size; ++i) {
      progress.update(i);
      if (!LayerRows::suits(model, layers[i])) continue;
      curves[i] = with_context(layers[i].name, [&] {
        return assumed_curve(dense, layers[i], importance[i], pattern, pruned);
      });
    }
    with_context(layers[group.first].name, [&] {
      match_measured(std::span(curves).subspan(group.first, group.size), distance.of(pruned));
    });
  }
  return curves;
}

}  // namespace pare
