#include "pruning/one_shot.h"

#include <cmath>
#include <numeric>

#include "pruning/layer_rows.h"
#include "pruning/refit.h"
#include "pruning/sensitivity.h"
#include "pruning/shrinkage.h"
#include "runtime/base/log.h"
#include "training/data/metrics.h"
#include "training/data/progress.h"

namespace pare {
namespace {

constexpr size_t kImportancePasses = 640;
// Of a deadline, for running views. The rest is the solver's.
constexpr double kViewsShare = 0.6;

// Trying factors makes a layer take about this many times as long.
constexpr double kCostOfFactoring = 8;
// Factors with more weights than their layer lose less, by about this power of that growth.
constexpr double kPowerOfGrowth = 1.5;

// The solver multiplies the weights by square matrices, on both sides.
double solver_cost(const PrunableLayer& layer, int64_t factor_width) {
  return static_cast<double>(layer.size()) *
         static_cast<double>(layer.layer.fan_in() + layer.layer.outputs()) *
         (factor_width > 0 ? kCostOfFactoring : 1);
}

}  // namespace

OneShot::OneShot(const Model& dense, const std::vector<PrunableLayer>& layers,
                 const Pattern& pattern, std::optional<double> extra_multiplies,
                 const Samples& samples, const Pace& pace, uint64_t seed, int threads,
                 Deadline deadline)
    : dense_(dense),
      layers_(layers),
      pattern_(pattern),
      pace_(pace),
      threads_(threads),
      factor_widths_(extra_multiplies ? factor_widths(dense, layers, *extra_multiplies)
                                      : std::vector<int64_t>(layers.size())),
      views_(samples, seed),
      importance_(measure_importance(dense, layers, views_, kImportancePasses, threads, deadline)) {
}

std::vector<Sensitivity> OneShot::sensitivities(Deadline deadline) const {
  // The views pass through the model once, and a few of them once more for each group.
  const auto groups = static_cast<double>(layer_groups(layers_.size()).size());
  const Deadline of_views = deadline.share(kViewsShare / 2);
  std::vector<Sensitivity> curves = measure_sensitivity(
      dense_, layers_, importance_, pattern_, pace_.affordable(views_, 1, of_views),
      pace_.affordable(views_, groups, of_views), threads_, deadline);
  for (size_t i = 0; i < curves.size(); ++i) {
    const double growth = std::max(growth_at(layers_[i].layer, factor_widths_[i]), 1.0);
    for (double& loss : curves[i].losses) loss /= std::pow(growth, kPowerOfGrowth);
  }
  return curves;
}

// Each group gets views of its own, where samples have more than one.
std::vector<Band> OneShot::refit_groups(Band part) const {
  if (!views_.are_images()) return {part};
  std::vector<Band> groups = layer_groups(part.size);
  for (Band& group : groups) group.first += part.first;
  return groups;
}

double OneShot::solver_cost_of(Band part) const {
  const auto first = layers_.begin() + part.first;
  return std::transform_reduce(first, first + part.size, factor_widths_.begin() + part.first, 0.0,
                               std::plus<>(), solver_cost);
}

double OneShot::share_of_work(Band part) const {
  const Band all{0, std::ssize(layers_)};
  return kViewsShare * static_cast<double>(part.size) / static_cast<double>(all.size) +
         (1 - kViewsShare) * solver_cost_of(part) / solver_cost_of(all);
}

void OneShot::prune(Model& model, FactoredLayers& factored, Band part,
                    const std::vector<int64_t>& zeros, Deadline deadline, Deadline last) const {
  const std::vector<Band> groups = refit_groups(part);
  const int64_t end = part.first + part.size;
  // Two models run up to each group, which on average is to the middle of the part.
  const double runs_per_view = static_cast<double>(std::ssize(groups) * (part.first + end)) /
                                   static_cast<double>(layers_.size()) +
                               1;
  const Views views = pace_.affordable(views_, runs_per_view, deadline.share(kViewsShare));
  const double seconds_per_layer =
      pace_.seconds_for(static_cast<double>(views.size()) * runs_per_view) /
      static_cast<double>(part.size);
  double cost_left = solver_cost_of(part);
  Progress progress("pruning", part.size);
  for (const Band& group : groups) {
    std::optional<Refitter> refitter;
    for (int64_t i = group.first; i < group.first + group.size; ++i) {
      const PrunableLayer& layer = layers_[i];
      progress.update(i - part.first);
      const Deadline own = deadline.earlier_by(seconds_per_layer * static_cast<double>(end - i))
                               .share(solver_cost_of({i, 1}) / cost_left)
                               .earlier_by(-seconds_per_layer);
      cost_left -= solver_cost_of({i, 1});
      with_context(layer.name, [&] {
        if (last.has_passed())
          log_warning(
              "the time ran out, so the last layers are pruned by magnitude. Give more --minutes");
        if (last.has_passed() || !LayerRows::suits(model, layer))
          return prune_by_magnitude(model, layer, pattern_, zeros[i]);
        if (!refitter)
          refitter.emplace(model, dense_, views.others(group.first), group.size, threads_);
        std::optional<Factors> factors =
            refitter->prune(layer, importance_[i], pattern_, {zeros[i], factor_widths_[i]}, own);
        if (factors) factored.add(layer, std::move(*factors));
      });
    }
  }
}

double OneShot::seconds_for_classifier() const {
  if (!class_count(dense_.main())) return 0;
  const auto views = static_cast<double>(views_.at_most(kClassifierViews).size());
  return pace_.seconds_for(kRunsPerClassifierView * views);
}

void OneShot::correct_classifier(Model& model, Deadline deadline) const {
  const Views views =
      pace_.affordable(views_.at_most(kClassifierViews), kRunsPerClassifierView, deadline);
  undo_shrinkage(model, dense_, layers_.back(), views.others(layers_.size()), threads_);
}

}  // namespace pare
