#include "quantizer/steps.h"

#include "quantizer/channel_copies.h"
#include "quantizer/dead_channels.h"
#include "quantizer/equalization.h"
#include "quantizer/layer_splitting.h"
#include "quantizer/range_search.h"
#include "runtime/ops/traits.h"
#include "training/frontier.h"
#include "training/layer.h"

namespace pare {
namespace {

// A refit compares two halves of its samples, and its trial needs as many again to judge it.
constexpr size_t kFewestToFitWeights = 4;
// Equalization and range search leave less room for what the samples did not show. The harm comes
// from rare inputs, which a few judges would miss. They must also gain more than chance would.
constexpr size_t kFewestToNarrow = 16;
constexpr double kLeastGain = 0.03;
// Split layers run a little slower, so they must gain more.
constexpr double kLeastGainOfSplitting = 0.06;

// A trial of a model that costs more multiplies than this takes seconds. With enough samples, the
// steps that nearly always help are then taken on trust, and the others are tried with less work.
constexpr double kCostlyTrial = 1.5e11;
constexpr size_t kFewestToTrust = 32;
constexpr size_t kSamplesForCostlyTrial = 6;
// ResNet-50 gains nothing from being fitted on more.
constexpr size_t kFewestForCostlyFit = 24;

bool has_costly_trials(const Model& model, const Samples& samples) {
  // A trial runs 16 samples four times over, and rounding makes some ten passes over a block.
  constexpr double kRuns = 64;
  constexpr double kPasses = 10;
  const Subgraph graph = sized_for(model, samples.inputs(0));
  return kRuns * cost_of(graph) +
             kPasses * kNarrowestBlock * static_cast<double>(layer_weight_count(graph)) >
         kCostlyTrial;
}

bool has_8_bit_activations(const QuantizeOptions& options) {
  return options.has_integer_nodes() && options.scheme != Scheme::kInt16x8;
}

// Accelerators pay more for a concatenation than CPUs do.
bool may_split_layers(const QuantizeOptions& options) {
  return !options.has_channel_scales() && !options.target;
}

// A trial fits on this many, and is judged on as many others.
size_t trial_count(size_t count) { return std::max<size_t>(count / 16, 16); }

// The model up to its logits, whose error varies far less from sample to sample than that of the
// probabilities or the winning class. Sentinels among them would drown it.
Model without_decision(Model model, const std::vector<TensorId>& cut) {
  Subgraph& graph = model.main();
  const std::vector<NodeId> producers = graph.producers();
  std::vector<TensorId> outputs;
  const auto only_decides = [&](const Node& node) {
    const bool decides = node.op == Op::SOFTMAX || node.op == Op::ARG_MAX ||
                         node.op == Op::RESHAPE || is_float_by_design(node);
    return decides && !graph.tensors[node.inputs[0]].is_constant() &&
           std::ranges::count(cut, node.inputs[0]) == 0;
  };
  for (const TensorId output : graph.outputs) {
    const TensorId id = trace_back(graph, producers, output, only_decides);
    if (std::ranges::count(outputs, id) == 0) outputs.push_back(id);
  }
  graph.outputs = outputs;
  model.signatures.clear();
  return model;
}

class Trials {
 public:
  Trials(Model model, const NodeRecipes& recipes, const Evidence& evidence, const Samples& judges,
         const QuantizeOptions& options, std::vector<Trial>& record)
      : model_(std::move(model)),
        recipes_(recipes),
        evidence_(evidence),
        options_(options),
        record_(record),
        count_(evidence.samples.size() + judges.size()),
        fitting_(evidence.samples.first(trial_count(count_))),
        // One sample can at least show that a step harms even it.
        judges_(judges.size() > 0 ? judges : evidence.samples) {}

  // Starts from the steps that nearly always help. They depend on each other, so each is judged by
  // leaving it out.
  Steps choose(const Steps& asked) {
    steps_ = asked;
    steps_.remove_dead_channels = true;
    steps_.fitting = count_ >= kFewestToFitWeights ? Fitting::kWeights : Fitting::kBiases;
    if (count_ >= kFewestToTrust && has_costly_trials(model_, judges_)) return choose_quickly();
    const Adjusted first = adjusted(steps_);
    error_ = error_of(first, steps_);
    if (steps_.fitting == Fitting::kWeights) judge_fitted_weights();
    if (steps_.fitting == Fitting::kBiases)
      keep_if_better("bias correction", with(&Steps::fitting, Fitting::kNothing));
    if (first.dead_channels > 0)
      keep_if_better("removing dead channels", with(&Steps::remove_dead_channels, false));
    if (count_ >= kFewestToNarrow) add_narrowing_steps();
    if (steps_ != asked) keep_if_better("the chosen steps together", asked);
    return steps_;
  }

 private:
  Steps choose_quickly() {
    fitting_ = fitting_.first(kSamplesForCostlyTrial);
    judges_ = judges_.first(kSamplesForCostlyTrial);
    // With one scale for a whole layer, the errors of the biases would drown all others.
    steps_.fitting = options_.has_channel_scales() ? Fitting::kNothing : Fitting::kBiases;
    add_narrowing_steps();
    // Between float nodes, 8-bit weights lose next to nothing beside their inputs.
    const bool gains = !is_mostly_smoothed() || options_.has_4_bit_nodes();
    return with(&Steps::fitting, gains ? Fitting::kWeights : Fitting::kNothing);
  }

  // 16 bits have no need of them.
  void add_narrowing_steps() {
    if (!has_8_bit_activations(options_)) return;
    if (options_.equalize == Use::kAuto)
      add_if_better("equalization", with(&Steps::equalize, true));
    if (!options_.has_channel_scales())
      add_if_better("shrinking outlier channels", with(&Steps::shrink_channels, true));
    const auto has_effects = [](const TensorStatistics& seen) { return !seen.effects.empty(); };
    if (steps_.fitting == Fitting::kWeights &&
        std::ranges::any_of(evidence_.statistics, has_effects)) {
      Steps copying = with(&Steps::copy_channels, true);
      copying.remove_dead_channels = true;  // that alone may have gained nothing
      add_if_better("copying sensitive channels", copying);
      Steps splitting = with(&Steps::split_layers, true);
      splitting.shrink_channels = false;
      if (may_split_layers(options_))
        add_if_better("splitting uneven layers", splitting, kLeastGainOfSplitting);
    }
    // Smoothed tensors have no histograms to search.
    if (options_.search_ranges == Use::kAuto && !is_mostly_smoothed())
      add_if_better("range search", with(&Steps::search_ranges, true));
  }

  bool is_mostly_smoothed() const {
    const auto is_smoothed = [](const TensorStatistics& seen) {
      return seen.count > 0 && seen.histogram.empty();
    };
    const auto is_integer = [](const Placed& node) { return node.recipe.is_integer(); };
    return 2 * std::ranges::count_if(evidence_.statistics, is_smoothed) >
           std::ranges::count_if(recipes_.nodes, is_integer);
  }

  template <typename Value>
  Steps with(Value Steps::*step, Value value) const {
    Steps changed = steps_;
    changed.*step = value;
    return changed;
  }

  Adjusted adjusted(const Steps& steps) const {
    return Adjusted::of(model_, recipes_, evidence_, steps, options_);
  }
  double error_of(const Adjusted& adjusted, const Steps& steps) const {
    const Candidate candidate =
        adjusted.build(adjusted.recipes, fitting_, steps, kNarrowestBlock, options_);
    return evaluate(candidate.emitted.model, model_, judges_, {.threads = options_.threads})
        .relative_error.value_or(0);
  }
  double error_of(const Steps& steps) const { return error_of(adjusted(steps), steps); }

  double best_error() {
    if (!error_) error_ = error_of(steps_);
    return *error_;
  }

  // True if the step stays.
  bool keep_if_better(const char* name, const Steps& without) {
    const double error = error_of(without);
    const bool stays = best_error() < error;
    record_.push_back({name, error, best_error(), stays});
    if (!stays) std::tie(steps_, error_) = std::pair(without, error);
    return stays;
  }

  void add_if_better(const char* name, const Steps& steps, double least_gain = kLeastGain) {
    const Adjusted tried = adjusted(steps);
    if (steps.equalize && !steps_.equalize && tried.equalized_pairs == 0) return;
    if (steps.copy_channels && !steps_.copy_channels && tried.copied_channels == 0) return;
    if (steps.shrink_channels && !steps_.shrink_channels && tried.unshrunk->scales.empty()) return;
    if (steps.split_layers && !steps_.split_layers && tried.split_layers == 0) return;
    const double error = error_of(tried, steps);
    const double before = best_error();
    record_.push_back({name, before, error, error < (1 - least_gain) * before});
    if (record_.back().taken) std::tie(steps_, error_) = std::pair(steps, error);
  }

  // The fit gains much from more samples, so it gets them all before it is given up.
  void judge_fitted_weights() {
    const char* name = "refitting and rounding";
    const Steps fitted = steps_;
    const Steps without = with(&Steps::fitting, Fitting::kBiases);
    if (keep_if_better(name, without) || fitting_.size() == evidence_.samples.size()) return;
    record_.pop_back();
    fitting_ = evidence_.samples;
    steps_ = fitted;
    error_ = error_of(fitted);
    keep_if_better(name, without);
  }

  Model model_;
  const NodeRecipes& recipes_;
  const Evidence& evidence_;
  const QuantizeOptions& options_;
  std::vector<Trial>& record_;
  size_t count_;
  Samples fitting_;
  Samples judges_;
  // The best so far.
  Steps steps_;
  std::optional<double> error_;
};

}  // namespace

Adjusted Adjusted::of(const Model& model, const NodeRecipes& recipes, Evidence evidence,
                      const Steps& steps, const QuantizeOptions& options) {
  Adjusted adjusted{model, recipes};
  Subgraph& graph = adjusted.model.main();
  const bool per_channel = options.has_channel_scales();
  if (steps.remove_dead_channels) {
    adjusted.dead_channels = remove_dead_channels(graph, recipes, evidence.statistics,
                                                  evidence.samples.size(), per_channel);
  }
  if (steps.equalize)
    adjusted.equalized_pairs = equalize_layers(graph, recipes, evidence.statistics, per_channel);
  if (steps.shrink_channels) {
    adjusted.unshrunk = shrink_outlier_channels(adjusted.model, recipes, evidence.statistics,
                                                evidence.samples, options.threads);
    for (const auto& [id, scales] : adjusted.unshrunk->scales)
      evidence.statistics[id].scale_effects(scales.factors);
  }
  if (steps.copy_channels) {
    adjusted.copied_channels = copy_sensitive_channels(graph, model.main(), recipes,
                                                       evidence.statistics, adjusted.unshrunk);
  }
  adjusted.ranges = options.scheme == Scheme::kInt16x8
                        ? ranges_with_room(evidence.statistics)
                        : activation_ranges(graph, evidence.statistics, steps.search_ranges);
  if (steps.split_layers) {
    adjusted.split_layers =
        split_uneven_layers(graph, adjusted.recipes, evidence.statistics, adjusted.ranges);
  }
  return adjusted;
}

Candidate Adjusted::build(const NodeRecipes& wanted, const Samples& samples, const Steps& steps,
                          int64_t widest_block, const QuantizeOptions& options) const {
  Candidate candidate{model, Plan::make(model.main(), wanted, ranges, options), {}};
  candidate.emitted = emit_quantized(model, candidate.plan);
  reconstruct_layers(model, candidate.plan, samples,
                     {steps.fitting, steps.search_ranges, widest_block, options.threads,
                      unshrunk ? &*unshrunk : nullptr},
                     candidate.emitted);
  return candidate;
}

int64_t layer_weight_count(const Subgraph& graph) {
  int64_t count = 0;
  for (const Node& node : graph.nodes) {
    if (PatchLayer::is_layer(node)) count += element_count(graph.tensors[node.inputs[1]].shape);
  }
  return count;
}

bool needs_effects(const Model& model, const NodeRecipes& recipes, const Evidence& evidence,
                   const QuantizeOptions& options) {
  // Copies share their channel's weights, whose parts only fitted rounding keeps from vanishing.
  // Costly trials do without that.
  if (!options.refine || !has_8_bit_activations(options) ||
      has_costly_trials(model, evidence.samples))
    return false;
  const Subgraph& graph = model.main();
  if (may_split_layers(options) && has_layers_to_split(graph, recipes)) return true;
  Subgraph live = graph;
  return remove_dead_channels(live, recipes, evidence.statistics, evidence.samples.size(),
                              options.has_channel_scales()) > 0 &&
         has_room_for_copies(live, graph, recipes);
}

Samples fitting_samples(const Model& model, const Samples& samples,
                        const QuantizeOptions& options) {
  if (options.most_samples || options.has_4_bit_nodes() || !has_costly_trials(model, samples))
    return samples;
  constexpr double kBudget = 1e11;
  const double affordable = kBudget / cost_of(sized_for(model, samples.inputs(0)));
  return samples.first(std::max(kFewestForCostlyFit, static_cast<size_t>(affordable)));
}

size_t judging_count(size_t count) { return std::min(trial_count(count), count / 2); }

Steps choose_steps(const Model& model, const NodeRecipes& recipes, const Evidence& evidence,
                   const Samples& judges, const std::vector<TensorId>& cut,
                   const QuantizeOptions& options, std::vector<Trial>& trials) {
  const Steps asked{.equalize = options.equalize == Use::kAlways,
                    .search_ranges = options.search_ranges == Use::kAlways};
  if (!options.refine) return asked;
  return Trials(without_decision(model, cut), recipes, evidence, judges, options, trials)
      .choose(asked);
}

}  // namespace pare
