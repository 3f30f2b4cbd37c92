#include <algorithm>
#include <cmath>

#include "pruning/layer_rows.h"
#include "pruning/one_shot.h"
#include "pruning/pruner.h"
#include "pruning/refit.h"

namespace pare {
namespace {

// Each refit repairs part of the error before it, but none follows the last.
constexpr double kLastLayerWeight = 1.5;
// Of the time for measuring, for weighing channels. The rest is for the layers' sensitivities.
constexpr double kImportanceShare = 0.35;
// Of the time for pruning, the most that is kept for correcting the classifier at the end.
constexpr double kMostClassifierShare = 0.25;
// Factors gain from each further step, but so does training. Where the refit does not need more, it
// takes up to this share of their time.
constexpr double kRefitShareBesideTraining = 0.55;

// The seconds for refitting the layers before the training, and those after it.
struct RefitTimes {
  double early;
  double late;

  static RefitTimes of(const OneShot::Work& early, const OneShot::Work& late, double seconds,
                       bool trains) {
    if (std::isinf(seconds)) return {seconds, 0};
    // The estimates are rough.
    constexpr double kMargin = 1.3;
    const OneShot::Work all{early.without_factors + late.without_factors,
                            early.per_factor_step + late.per_factor_step};
    const double total = std::clamp(kMargin * all.with(kUsualFactorSteps),
                                    (trains ? kRefitShareBesideTraining : kRefitShare) * seconds,
                                    kRefitShare * seconds);
    int steps = kUsualFactorSteps;
    while (steps < kMostFactorSteps && all.with(steps) < total) ++steps;
    const double for_late = late.with(steps) * std::min(total / all.with(steps), kMargin);
    return {total - for_late, for_late};
  }
};

// Layers that have a sparsity of their own are pruned too, and alone if nothing else is asked for.
std::vector<PrunableLayer> layers_to_prune(const Model& model, const PruneOptions& options,
                                           const std::vector<TensorId>& usual) {
  LayerChoice choice{options.layers, options.skip, options.layers.empty(), usual};
  if (!options.layer_sparsities.empty() && !options.sparsity && !options.searches())
    choice = {{}, options.skip, false};
  for (const LayerSparsity& entry : options.layer_sparsities)
    choice.wanted.push_back(entry.pattern);
  return select_layers(model, choice);
}

// Sets single weights, or blocks of them, to zero.
class WeightPruner final : public Pruner {
 public:
  WeightPruner(const PruningSetup& setup, Deadline deadline)
      : setup_(setup),
        options_(setup.options),
        pattern_(options_.pattern_in_use()),
        layers_(layers_to_prune(setup.dense, options_, setup.usual)) {
    for (const PrunableLayer& layer : layers_) budgets_.push_back(budget_of(layer));
    if (setup.recovery) measure(deadline);
  }

  std::pair<double, double> range() const override { return sparsity_range(budgets_); }

  Model prune(double sparsity, Deadline deadline, PruneReport& report) const override {
    Model model = setup_.dense;
    const std::vector<int64_t> zeros = zeros_for(sparsity);
    FactoredLayers factored;
    if (setup_.recovery) {
      prune_with_samples(model, factored, zeros, sparsity, deadline, report);
    } else {
      for (size_t i = 0; i < layers_.size(); ++i) {
        with_context(layers_[i].name,
                     [&] { prune_by_magnitude(model, layers_[i], pattern_, zeros[i]); });
      }
    }
    for (const PrunableLayer& layer : layers_) {
      const Factors* factors = factored.of(layer);
      report.layers.push_back(
          {layer.name, name_of(layer.layer.op), layer.layer.weight_shape, layer.size(),
           factors ? layer.size() - factors->non_zeros() : zeros_in(model, layer), layer.multiplies,
           factors ? std::optional(factors->width()) : std::nullopt});
    }
    return factored.split(std::move(model));
  }

 private:
  static int64_t zeros_in(const Model& model, const PrunableLayer& layer) {
    return std::ranges::count(layer.read(model).values, 0.0F);
  }

  // A schedule that the user has set starts from the model as it is.
  bool refits() const { return !setup_.recovery->trains() || !options_.schedule.is_given; }

  LayerBudget budget_of(const PrunableLayer& layer) const {
    LayerBudget budget{.weights = layer.size(), .zeros = zeros_in(setup_.dense, layer)};
    if (options_.budget_in_use() == Budget::kMultiplies)
      budget.unit = static_cast<double>(layer.multiplies) / static_cast<double>(layer.size());
    for (const auto& [pattern, sparsity] : options_.layer_sparsities) {
      if (layer.matches(pattern)) budget.pinned = sparsity;
    }
    return budget;
  }

  double present_sparsity() const {
    double zeros = 0;
    double weights = 0;
    for (const LayerBudget& budget : budgets_) {
      zeros += budget.unit * static_cast<double>(budget.zeros);
      weights += budget.unit * static_cast<double>(budget.weights);
    }
    return weights > 0 ? zeros / weights : 0;
  }

  void measure(Deadline deadline) {
    const bool allocates =
        options_.allocation != Allocation::kUniform && pattern_.group == 0 &&
        std::ranges::count(budgets_, std::optional<double>(), &LayerBudget::pinned) > 1;
    if (!allocates && !refits()) return;
    one_shot_.emplace(setup_.dense, layers_, pattern_, refits() ? options_.factoring : std::nullopt,
                      setup_.recovery->samples(), *setup_.pace, options_.training.seed,
                      options_.training.threads, deadline.share(kImportanceShare));
    if (!allocates) return;
    const std::vector<Sensitivity> curves = one_shot_->sensitivities(deadline, options_.deadline);
    for (size_t i = 0; i < curves.size(); ++i) budgets_[i].sensitivity = curves[i];
    if (!refits()) return;
    for (double& loss : budgets_.back().sensitivity.losses) loss *= kLastLayerWeight;
  }

  std::vector<int64_t> zeros_for(double sparsity) const {
    if (pattern_.group == 0) return allocate_zeros(budgets_, sparsity);
    std::vector<int64_t> zeros;
    for (const PrunableLayer& layer : layers_) zeros.push_back(most_zeros(layer.layer, pattern_));
    return zeros;
  }

  // Trains the model with its factors apart.
  void fine_tune(Model& model, FactoredLayers& factored, const std::vector<int64_t>& zeros,
                 double sparsity, Deadline deadline, PruneReport& report) const {
    // All ranks and all resumed runs then have the same parameters, whichever fits were kept.
    for (const PrunableLayer& layer : layers_) {
      if (refits() && LayerRows::suits(model, layer)) LayerRows::give_own_bias(model, layer);
    }
    Model student = factored.split(model);
    Recovery::Task task{{}, refits(), present_sparsity(), sparsity};
    for (size_t i = 0; i < layers_.size(); ++i) {
      const PrunableLayer& layer = layers_[i];
      if (!factored.of(layer)) {
        task.goals.push_back({layer, zeros[i], mask_of(layer.read(setup_.dense).view())});
        continue;
      }
      for (const PrunableLayer& part : parts_in(student, layer))
        task.goals.push_back({part, zeros_in(student, part), Mask(part.size(), 1)});
    }
    setup_.recovery->run(student, setup_.original, std::move(task), deadline, report);
    factored.join(student, model, options_.training.threads);
  }

  void prune_with_samples(Model& model, FactoredLayers& factored, const std::vector<int64_t>& zeros,
                          double sparsity, Deadline deadline, PruneReport& report) const {
    const Recovery& recovery = *setup_.recovery;
    const Deadline main_work =
        deadline.earlier_by(refits() ? std::min(one_shot_->seconds_for_classifier(),
                                                kMostClassifierShare * deadline.seconds_left())
                                     : 0);
    report.method = PruneReport::Method::kRefit;
    const Band early{0, std::ssize(layers_) - (refits() ? recovery.late_layers(layers_) : 0)};
    const Band late{early.size, std::ssize(layers_) - early.size};
    RefitTimes times{};
    if (refits()) {
      times = RefitTimes::of(one_shot_->work_of(early, zeros), one_shot_->work_of(late, zeros),
                             main_work.seconds_left(), recovery.trains());
      one_shot_->prune(model, factored, early, zeros, Deadline::in_seconds(times.early), main_work);
    }
    if (recovery.trains())
      fine_tune(model, factored, zeros, sparsity, main_work.earlier_by(times.late), report);
    if (late.size > 0) {
      one_shot_->prune(model, factored, late, zeros, main_work.leaving_at_least(times.late),
                       deadline.leaving_at_least(times.late / kRefitShare));
    }
    if (refits() && (recovery.follows_dense_model() || report.kept_step.value_or(0) == 0))
      one_shot_->correct_classifier(model, deadline);
  }

  const PruningSetup& setup_;
  const PruneOptions& options_;
  Pattern pattern_;
  std::vector<PrunableLayer> layers_;
  std::vector<LayerBudget> budgets_;
  std::optional<OneShot> one_shot_;
};

}  // namespace

std::unique_ptr<Pruner> make_weight_pruner(const PruningSetup& setup, Deadline deadline) {
  return std::make_unique<WeightPruner>(setup, deadline);
}

}  // namespace pare
