#include "pruning/prune.h"

#include <algorithm>
#include <cmath>

#include "graph/bodies.h"
#include "graph/edit.h"
#include "graph/signatures.h"
#include "graph/targets/stock/check.h"
#include "graph/targets/stock/half_biases.h"
#include "graph/targets/stock/sparse_weights.h"
#include "graph/tflite/float16_weights.h"
#include "graph/tflite/sparse_storage.h"
#include "pruning/classifier.h"
#include "pruning/gradual.h"
#include "pruning/layer_rows.h"
#include "pruning/refit.h"
#include "pruning/sensitivity.h"
#include "pruning/unrolled.h"
#include "runtime/base/log.h"
#include "training/data/bisection.h"
#include "training/data/feed.h"
#include "training/data/progress.h"

namespace pare {
namespace {

using Method = PruneReport::Method;

// A tenth of the samples is held out, within these bounds.
constexpr size_t kFewestHeldOut = 100;
constexpr size_t kMostHeldOut = 2000;
// Each refit repairs part of the error before it, but none follows the last.
constexpr double kLastLayerWeight = 1.5;
// The search tries multiples of one in this many.
constexpr int kSearchGrid = 100;

void validate(const PruneOptions& options, bool has_data) {
  const Pattern& pattern = options.pattern;
  const auto needs_data = [&](bool is_given, const char* flag) {
    require(has_data || !is_given, "{} needs samples. Give --data", flag);
  };
  needs_data(options.training.steps > 0, "--steps");
  needs_data(options.allocation == Allocation::kSensitivity, "--allocation sensitivity");
  require(options.sparsity || options.searches() || pattern.group > 0 ||
              !options.layer_sparsities.empty(),
          "say how far to prune: give --sparsity, such as 0.8, or a --max-drop below 100 to search "
          "within");
  require(!options.sparsity || *options.sparsity < 1, "--sparsity is a share below 1, such as 0.8");
  require(options.schedule.initial <= options.sparsity.value_or(1),
          "--initial-sparsity is above --sparsity. Lower it");
  if (pattern.group == 0) return;
  const double implied = 1.0 * pattern.group_zeros / pattern.group;
  require(options.layer_sparsities.empty() &&
              std::abs(options.sparsity.value_or(implied) - implied) < 0.005,
          "the pattern {} sets each layer's sparsity to {:.3g}. Leave out --sparsity and "
          "--layer-sparsity",
          pattern.to_string(), implied);
}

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

struct Result {
  // As it is saved.
  Model model;
  PruneReport report;
};

Model joined_and_dense(Model model) {
  store_dense(model);
  return join_signatures(model);
}

GateOptions gate_options(const std::optional<Samples>& samples, const PruneOptions& options) {
  return {
      .limits = options.limits,
      .most_held_out = std::clamp(samples ? samples->size() / 10 : 0, kFewestHeldOut, kMostHeldOut),
      .chooses = options.searches(),
      .range = options.range,
      .seed = options.training.seed,
      .threads = options.training.threads};
}

// Measures the model once, and can then prune it to any sparsity.
class Pruner {
 public:
  Pruner(const Model& model, const std::optional<Samples>& samples, const PruneOptions& options)
      : options_(options),
        threads_(options.training.threads),
        source_(model),
        original_(joined_and_dense(model)),
        dense_(original_),
        gate_(original_, samples ? std::optional(samples->of_one_size()) : std::nullopt,
              gate_options(samples, options)) {
    const std::vector<TensorId> usual =
        options.target ? prepare_for_target() : std::vector<TensorId>();
    for (Subgraph& graph : dense_.subgraphs) float16_.push_back(Float16Weights::widen(graph));
    number_shared_weights(dense_);
    layers_ = layers_to_prune(dense_, options, usual);
    for (const PrunableLayer& layer : layers_) budgets_.push_back(budget_of(layer));
    if (!samples) return;
    method_ = options.training.steps > 0 ? Method::kFineTuning : Method::kRefit;
    // Whatever can fail does so before the long work.
    evaluate(dense_, samples->first(1), {});
    if (method_ == Method::kFineTuning) {
      std::ignore = Schedule(options.schedule, 0, options.training.steps);
      require_trainable(unrolled().model, *gate_.fitting());
    }
    measure();
  }

  // The sparsities that the layers with one of their own leave open.
  std::pair<double, double> range() const { return sparsity_range(budgets_); }

  Result run(double sparsity) const {
    Result result{dense_, {method_, options_.pattern, rewrites_}};
    Model& model = result.model;
    const std::vector<int64_t> zeros = zeros_for(sparsity);
    if (method_ == Method::kFineTuning) {
      result.report.curve = fine_tune(model, zeros, sparsity);
    } else {
      prune_in_order(model, zeros);
      if (method_ == Method::kRefit)
        undo_shrinkage(model, dense_, layers_.back(), views_->others(layers_.size()), threads_);
    }
    for (const PrunableLayer& layer : layers_) {
      result.report.layers.push_back(
          {layer.name, name_of(layer.layer.op), layer.layer.weight_shape, layer.size(),
           std::ranges::count(layer.read(model).values, 0.0F), layer.multiplies});
    }
    for (size_t i = 0; i < float16_.size(); ++i) float16_[i].narrow(model.subgraphs[i]);
    tidy(model);
    match_biases_to_half_weights(model);
    model = split_signatures(std::move(model), source_);
    store_sparse_for_stock(model);
    require_stock_runs(model);
    return result;
  }

  const Gate& gate() const { return gate_; }

  Result checked(Result result) const {
    result.report.check = gate_.check(join_signatures(result.model));
    return result;
  }

 private:
  // Returns the weights that are worth pruning.
  std::vector<TensorId> prepare_for_target() {
    const SparsePreparation target =
        options_.target->sparse_kernels->prepare(dense_, options_.training.steps > 0);
    rewrites_ = target.changes;
    std::vector<TensorId> weights;
    for (const NodeId id : target.layers) weights.push_back(dense_.main().nodes[id].inputs[1]);
    return weights;
  }

  LayerBudget budget_of(const PrunableLayer& layer) const {
    LayerBudget budget{layer.size()};
    if (options_.budget == Budget::kMultiplies)
      budget.unit = static_cast<double>(layer.multiplies) / static_cast<double>(layer.size());
    for (const auto& [pattern, sparsity] : options_.layer_sparsities) {
      if (layer.matches(pattern)) budget.pinned = sparsity;
    }
    return budget;
  }

  void measure() {
    const bool allocates =
        options_.allocation != Allocation::kUniform && options_.pattern.group == 0 &&
        std::ranges::count(budgets_, std::optional<double>(), &LayerBudget::pinned) > 1;
    if (!allocates && method_ != Method::kRefit) return;
    views_.emplace(*gate_.fitting(), options_.training.seed);
    importance_ = measure_importance(dense_, layers_, *views_, threads_);
    if (!allocates) return;
    const std::vector<Sensitivity> curves =
        measure_sensitivity(dense_, layers_, importance_, options_.pattern, *views_, threads_);
    for (size_t i = 0; i < curves.size(); ++i) budgets_[i].sensitivity = curves[i];
    if (method_ != Method::kRefit) return;
    for (double& loss : budgets_.back().sensitivity.losses) loss *= kLastLayerWeight;
  }

  std::vector<int64_t> zeros_for(double sparsity) const {
    if (options_.pattern.group == 0) return allocate_zeros(budgets_, sparsity);
    std::vector<int64_t> zeros;
    for (const PrunableLayer& layer : layers_)
      zeros.push_back(most_zeros(layer.layer, options_.pattern));
    return zeros;
  }

  void prune_in_order(Model& model, const std::vector<int64_t>& zeros) const {
    Progress progress("pruning", std::ssize(layers_));
    for (const Band& group : refit_groups()) {
      std::optional<Refitter> refitter;
      if (method_ == Method::kRefit)
        refitter.emplace(model, dense_, views_->others(group.first), group.size, threads_);
      for (int64_t i = group.first; i < group.first + group.size; ++i) {
        const PrunableLayer& layer = layers_[i];
        progress.update(i);
        with_context(layer.name, [&] {
          if (refitter && LayerRows::suits(model, layer))
            return refitter->prune(layer, importance_[i], options_.pattern, zeros[i]);
          prune_by_magnitude(model, layer, options_.pattern, zeros[i]);
        });
      }
    }
  }

  // Each group gets views of its own, where samples have more than one.
  std::vector<Band> refit_groups() const {
    if (views_ && views_->are_images()) return layer_groups(layers_.size());
    return {{0, std::ssize(layers_)}};
  }

  std::vector<PruneReport::CurvePoint> fine_tune(Model& model, const std::vector<int64_t>& zeros,
                                                 double sparsity) const {
    const Schedule schedule(options_.schedule, sparsity, options_.training.steps);
    std::vector<PruneReport::CurvePoint> curve;
    Unrolled student = unrolled();
    for (const TrainingPoint& point :
         prune_gradually(student.model, original_, student.find(layers_), zeros, options_.pattern,
                         schedule, *gate_.fitting(), options_.training))
      curve.push_back({point, schedule.sparsity_at(point.step)});
    student.store_in(model);
    return curve;
  }

  Unrolled unrolled() const { return {dense_, shapes_of(gate_.fitting()->inputs(0))}; }

  const PruneOptions& options_;
  int threads_;
  Model source_;
  // With its signatures joined.
  Model original_;
  // Ready to be pruned: dense, float32 and rewritten.
  Model dense_;
  Gate gate_;
  std::vector<std::string> rewrites_;
  Method method_ = Method::kMagnitude;
  // Of each subgraph.
  std::vector<Float16Weights> float16_;
  std::vector<PrunableLayer> layers_;
  std::vector<LayerBudget> budgets_;
  std::optional<Views> views_;
  std::vector<Importance> importance_;
};

// Bisects, taking the loss to rise with sparsity. If no trial is within the limits, gives the last.
Result search(const Pruner& pruner) {
  const std::pair<double, double> range = pruner.range();
  std::vector<Result> promising;  // by rising sparsity
  std::optional<Result> last;
  std::vector<PruneReport::Trial> trials;
  last_passing(0, kSearchGrid, [&](size_t step) {
    const double sparsity =
        std::lerp(range.first, range.second, static_cast<double>(step) / kSearchGrid);
    last = pruner.run(sparsity);
    const Scores scores = pruner.gate().try_out(join_signatures(last->model));
    trials.push_back({sparsity, scores.points_lost()});
    log_info("{:.0f}% sparsity loses {:.2f} points", 100 * sparsity, trials.back().drop);
    const bool passes = pruner.gate().is_promising(scores);
    if (passes) promising.push_back(*last);
    return passes;
  });
  if (promising.empty()) promising.push_back(*last);
  // The held-out samples may still disagree with those that chose. A lower sparsity then meets
  // both.
  Result best = pruner.checked(promising.back());
  for (size_t i = promising.size() - 1; i > 0 && !best.report.check.passed(); --i)
    best = pruner.checked(promising[i - 1]);
  best.report.trials = std::move(trials);
  return best;
}

Result prune_as_asked(const Pruner& pruner, const PruneOptions& options) {
  const Pattern& pattern = options.pattern;
  const auto [least, most] = pruner.range();
  if (options.searches() && least < most) return search(pruner);
  const double sparsity = pattern.group > 0 ? 1.0 * pattern.group_zeros / pattern.group
                                            : options.sparsity.value_or(least);
  return pruner.checked(pruner.run(sparsity));
}

void warn_unless_sparse(const Subgraph& graph, const Target& target) {
  const SparseVerdict verdict = target.sparse_kernels->judge(graph);
  if (!verdict.sparse_layers.empty() || verdict.broken.empty()) return;
  log_warning("stock LiteRT will run this model dense. {}", verdict.broken[0].describe(graph));
}

}  // namespace

double PruneReport::sparsity(Budget budget) const {
  double dropped = 0;
  double total = 0;
  for (const PrunedLayer& layer : layers) {
    const auto size =
        static_cast<double>(budget == Budget::kWeights ? layer.weights : layer.multiplies);
    dropped += size * layer.sparsity();
    total += size;
  }
  return total > 0 ? dropped / total : 0;
}

PruneReport prune(Model& model, const std::optional<Samples>& samples,
                  const PruneOptions& options) {
  validate(options, samples.has_value());
  Result result = prune_as_asked(Pruner(model, samples, options), options);
  if (options.target) warn_unless_sparse(result.model.main(), *options.target);
  model = std::move(result.model);
  return std::move(result.report);
}

}  // namespace pare
