#include "pruning/prune.h"

#include <algorithm>
#include <cmath>

#include "graph/signatures.h"
#include "pruning/pruner.h"
#include "runtime/base/log.h"
#include "training/data/bisection.h"

namespace pare {
namespace {

// The search tries multiples of one in this many, which takes up to this many trials.
constexpr int kSearchGrid = 100;
constexpr int kMostTrials = 7;
// Of a deadline, for measuring the model.
constexpr double kMeasuringShare = 0.3;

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

struct Result {
  // As it is saved.
  Model model;
  PruneReport report;
};

// Checking a result runs two models on the held-out samples. Then it is stored and written.
double seconds_to_check(const PruningSetup& setup) {
  constexpr double kRunsPerSample = 3;
  constexpr double kShareForWriting = 0.02;
  const Deadline& deadline = setup.options.deadline;
  if (!setup.pace || !deadline.is_set()) return 0;
  return setup.pace->seconds_for(kRunsPerSample *
                                 static_cast<double>(setup.gate.held_out_count())) +
         kShareForWriting * deadline.seconds_left();
}

Result run(const PruningSetup& setup, const Pruner& pruner, double sparsity, Deadline deadline) {
  PruneReport report{.pattern = setup.options.pattern_in_use(), .rewrites = setup.rewrites};
  Model pruned = pruner.prune(sparsity, deadline, report);
  if (setup.options.restores_variables) {
    std::vector<std::string> names;
    for (const PruneReport::PrunedLayer& layer : report.layers) names.push_back(layer.name);
    report.variables = PrunedVariables::of(pruned, setup.dense, names);
  }
  return {setup.finished(std::move(pruned)), std::move(report)};
}

Result checked(const PruningSetup& setup, Result result) {
  result.report.check = setup.gate.check(join_signatures(result.model));
  return result;
}

// Bisects, taking the loss to rise with sparsity. If no trial is within the limits, gives the last.
Result search(const PruningSetup& setup, const Pruner& pruner, Deadline deadline) {
  const std::pair<double, double> range = pruner.range();
  std::vector<Result> promising;  // by rising sparsity
  std::optional<Result> last;
  std::vector<PruneReport::Trial> trials;
  last_passing(0, kSearchGrid, [&](size_t step) {
    if (last && deadline.has_passed()) return false;
    const double sparsity =
        std::lerp(range.first, range.second, static_cast<double>(step) / kSearchGrid);
    const int trials_left = std::max(kMostTrials - static_cast<int>(trials.size()), 1);
    last = run(setup, pruner, sparsity, deadline.share(1.0 / trials_left));
    const Scores scores = setup.gate.try_out(join_signatures(last->model));
    trials.push_back({sparsity, scores.points_lost()});
    log_info("{:.0f}% sparsity loses {:.2f} points", 100 * sparsity, trials.back().drop);
    const bool passes = setup.gate.is_promising(scores);
    if (passes) promising.push_back(*last);
    return passes;
  });
  if (promising.empty()) promising.push_back(*last);
  // The held-out samples may still disagree with those that chose. A lower sparsity then meets
  // both.
  Result best = checked(setup, promising.back());
  for (size_t i = promising.size() - 1; i > 0 && !best.report.check.passed(); --i)
    best = checked(setup, promising[i - 1]);
  best.report.trials = std::move(trials);
  return best;
}

Result prune_as_asked(const PruningSetup& setup) {
  const PruneOptions& options = setup.options;
  const Deadline deadline = options.deadline.earlier_by(seconds_to_check(setup));
  const auto make_pruner = options.is_structured ? make_structured_pruner : make_weight_pruner;
  const std::unique_ptr<Pruner> pruner = make_pruner(setup, deadline.share(kMeasuringShare));
  const Pattern& pattern = options.pattern;
  const auto [least, most] = pruner->range();
  if (options.searches() && least < most)
    return search(setup, *pruner, deadline.earlier_by(seconds_to_check(setup)));
  const double sparsity = pattern.group > 0 ? 1.0 * pattern.group_zeros / pattern.group
                                            : options.sparsity.value_or(least);
  return checked(setup, run(setup, *pruner, sparsity, deadline));
}

std::optional<BalancedTiles> tiles_of(const Target* target) {
  return target && target->sparse_kernels ? target->sparse_kernels->tiles : std::nullopt;
}

void warn_unless_sparse(const Subgraph& graph, const Target& target) {
  if (!target.sparse_kernels) {
    log_info(
        "{} has no sparse kernels, so the zeros are stored and multiplied. --structured makes a "
        "model smaller and faster there",
        target.name);
    return;
  }
  const SparseVerdict verdict = target.sparse_kernels->judge(graph);
  if (!verdict.sparse_layers.empty() || verdict.broken.empty()) return;
  log_warning("{} will run this model dense. {}", target.sparse_kernels->runner,
              verdict.broken[0].describe(graph));
}

}  // namespace

Pattern PruneOptions::pattern_in_use() const {
  const std::optional<BalancedTiles> tiles = tiles_of(target);
  if (!tiles) return pattern;
  return {.block_rows = tiles->outputs, .block_columns = tiles->step, .sorted_run = tiles->inputs};
}

Budget PruneOptions::budget_in_use() const {
  return budget.value_or(tiles_of(target) ? Budget::kMultiplies : Budget::kWeights);
}

double PruneReport::sparsity(Budget budget) const {
  if (structure && budget == Budget::kMultiplies)
    return 1 - static_cast<double>(structure->multiplies) /
                   static_cast<double>(structure->multiplies_before);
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
  Result result = prune_as_asked(PruningSetup(model, samples, options));
  if (options.target && !options.is_structured)
    warn_unless_sparse(result.model.main(), *options.target);
  model = std::move(result.model);
  return std::move(result.report);
}

}  // namespace pare
