#include "pruning/one_shot.h"

#include <algorithm>

#include "pruning/factor_widths.h"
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

// A step multiplies the weights three times by square matrices, on both sides. What else it does
// with each weight takes about as long as the multiplies that are added here.
double multiplies_per_step(const PrunableLayer& layer) {
  constexpr int64_t kOtherWorkPerWeight = 2500;
  const int64_t sides = layer.layer.fan_in() + std::min(layer.layer.outputs(), kWidestEigenBlock);
  return static_cast<double>(layer.size()) * static_cast<double>(3 * sides + kOtherWorkPerWeight);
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

std::vector<Sensitivity> OneShot::sensitivities(Deadline deadline, Deadline end) const {
  // The views pass through the model once, and a few of them once more for each group.
  const auto groups = static_cast<double>(layer_groups(layers_.size()).size());
  const Deadline of_views = deadline.share(kViewsShare / 2);
  std::vector<Sensitivity> curves = measure_sensitivity(
      dense_, layers_, importance_, pattern_, pace_.affordable(views_, 1, of_views),
      pace_.affordable(views_, groups, of_views), threads_, deadline);
  std::vector<int64_t> most_zeros;
  for (const PrunableLayer& layer : layers_) most_zeros.push_back(layer.size());
  if (solver_work({0, std::ssize(layers_)}, most_zeros).with(kFewestFactorSteps) >
      (1 - kViewsShare) * end.seconds_left())
    return curves;
  for (size_t i = 0; i < curves.size(); ++i)
    curves[i] = with_factors(std::move(curves[i]), layers_[i].layer, factor_widths_[i]);
  return curves;
}

// Each group gets views of its own, where samples have more than one.
std::vector<Band> OneShot::refit_groups(Band part) const {
  if (!views_.are_images()) return {part};
  std::vector<Band> groups = layer_groups(part.size);
  for (Band& group : groups) group.first += part.first;
  return groups;
}

// Two models run up to each group, which on average is to the middle of the part.
double OneShot::runs_per_view(Band part) const {
  const int64_t end = part.first + part.size;
  return static_cast<double>(std::ssize(refit_groups(part)) * (part.first + end)) /
             static_cast<double>(layers_.size()) +
         1;
}

int64_t OneShot::factor_width(int64_t layer, int64_t zeros) const {
  const double sparsity = static_cast<double>(zeros) / static_cast<double>(layers_[layer].size());
  const int64_t width = factor_widths_[layer];
  return may_gain_by_factors(layers_[layer].layer, width, sparsity) ? width : 0;
}

OneShot::Work OneShot::solver_work(Band part, const std::vector<int64_t>& zeros) const {
  Work work;
  for (int64_t i = part.first; i < part.first + part.size; ++i) {
    const double step = pace_.seconds_for_products(multiplies_per_step(layers_[i]));
    work.without_factors += kRefitSteps * step;
    if (factor_width(i, zeros[i]) > 0) work.per_factor_step += kCostOfFactorStep * step;
  }
  return work;
}

OneShot::Work OneShot::work_of(Band part, const std::vector<int64_t>& zeros) const {
  if (part.size == 0) return {};
  Work work = solver_work(part, zeros);
  work.without_factors +=
      pace_.seconds_for(static_cast<double>(views_.size()) * runs_per_view(part));
  return work;
}

void OneShot::prune(Model& model, FactoredLayers& factored, Band part,
                    const std::vector<int64_t>& zeros, Deadline deadline, Deadline last) const {
  const int64_t end = part.first + part.size;
  const Views views = pace_.affordable(views_, runs_per_view(part), deadline.share(kViewsShare));
  const double seconds_per_layer =
      pace_.seconds_for(static_cast<double>(views.size()) * runs_per_view(part)) /
      static_cast<double>(part.size);
  // Of the time that the solver has left, in a layer's turn.
  const auto share_of = [&](int64_t i) {
    const double rest = solver_work({i, end - i}, zeros).with(kUsualFactorSteps);
    return rest > 0 ? solver_work({i, 1}, zeros).with(kUsualFactorSteps) / rest : 1;
  };
  Progress progress("pruning", part.size);
  for (const Band& group : refit_groups(part)) {
    std::optional<Refitter> refitter;
    for (int64_t i = group.first; i < group.first + group.size; ++i) {
      const PrunableLayer& layer = layers_[i];
      progress.update(i - part.first);
      const Deadline own = deadline.earlier_by(seconds_per_layer * static_cast<double>(end - i))
                               .share(share_of(i))
                               .earlier_by(-seconds_per_layer);
      with_context(layer.name, [&] {
        if (last.has_passed())
          log_warning(
              "the time ran out, so the last layers are pruned by magnitude. Give more --minutes");
        if (last.has_passed() || !LayerRows::suits(model, layer))
          return prune_by_magnitude(model, layer, pattern_, zeros[i]);
        if (!refitter)
          refitter.emplace(model, dense_, views.others(group.first), group.size, threads_);
        std::optional<Factors> factors = refitter->prune(
            layer, importance_[i], pattern_, {zeros[i], factor_width(i, zeros[i])}, own);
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
