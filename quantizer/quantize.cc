#include "quantizer/quantize.h"

#include "converter/graph/edit.h"
#include "pruning/encoding.h"
#include "quantizer/calibrated.h"
#include "quantizer/fine_tuning.h"
#include "quantizer/frontier.h"
#include "quantizer/preparation.h"
#include "quantizer/weight_only.h"
#include "runtime/ops/multiplies.h"

namespace pare {
namespace {

void validate(const QuantizeOptions& options) {
  require(options.samples || options.max_drop.value_or(100) == 100,
          "--max-drop needs --data to measure the loss on");
  require(options.samples || options.training.steps == 0, "--steps needs --data to train on");
  if (options.quantizes_activations()) return;
  require(options.input_type.value_or(DataType::kFloat32) == DataType::kFloat32 &&
              options.output_type.value_or(DataType::kFloat32) == DataType::kFloat32,
          "float16 and dynamic models have float inputs and outputs. Use --type uint8 or int8");
  require(options.training.steps == 0, "--steps is for --type uint8 and int8");
  require(!options.target, "a DSP needs 8-bit activations. Use --target with --type uint8 or int8");
}

// As many samples as the model runs in a few seconds of one core.
size_t affordable_samples(const Model& model, const Samples& samples) {
  constexpr double kBudget = 4e11;
  constexpr double kCostOfStoring = 50;  // one activation, in multiplies
  const Subgraph graph = sized_for(model, samples);
  double cost = 1;
  for (const Node& node : graph.nodes) {
    cost += static_cast<double>(multiplies_of(graph, node));
    for (const TensorId id : node.outputs)
      cost += kCostOfStoring * static_cast<double>(element_count(graph.tensors[id].shape));
  }
  return static_cast<size_t>(std::clamp(kBudget / cost, 48.0, 1024.0));
}

bool has_pruned_weights(const Model& source, const Model& dense) {
  for (size_t i = 0; i < source.subgraphs.size(); ++i) {
    const auto is_sparse = [](const Tensor& tensor) { return tensor.sparsity != nullptr; };
    if (std::ranges::any_of(source.subgraphs[i].tensors, is_sparse)) return true;
    const Subgraph& graph = dense.subgraphs[i];
    for (const Node& node : graph.nodes) {
      if (node.op != Op::CONV_2D && node.op != Op::FULLY_CONNECTED) continue;
      const Tensor& weights = graph.tensors[node.inputs[1]];
      if (weights.is_constant() && is_pruned(weights.data.as<float>())) return true;
    }
  }
  return false;
}

class Run {
 public:
  Run(const Model& source, const QuantizeOptions& options)
      : options_(options), float_(with_float_weights(source)) {
    options_.sparse = options.sparse && has_pruned_weights(source, float_);
    options_.preprocessing = options.preprocessing.completed_from(source);
    require_skips_match(float_, options);
  }

  QuantizeResult finish() && {
    Model model = options_.quantizes_activations() ? quantize_all() : quantize_weights();
    tidy(model);
    if (options_.stores_sparse()) store_sparse(model);
    options_.preprocessing.store_in(model);
    report_.within_budget = !report_.scores || is_within_budget(*report_.scores);
    return {std::move(model), std::move(report_)};
  }

 private:
  void split_samples(const Samples& samples) {
    const size_t affordable = affordable_samples(float_, samples);
    samples_ = split_held_out(samples, options_.seed, affordable);
    training_samples_ = samples_.fitting;
    samples_.fitting =
        samples_.fitting.first(options_.most_samples ? *options_.most_samples : affordable);
  }

  Scores score(const Model& model) const {
    return evaluate(model, float_, samples_.held_out, {.threads = options_.threads});
  }
  bool is_within_budget(const Scores& scores) const {
    return !options_.max_drop || scores.is_within(*options_.max_drop);
  }

  // The least count of nodes to leave in float, up to `most`, for which `meets_budget` holds. The
  // loss need not fall with each node, so this finds a count that works where one less does not.
  static void search_fewest(size_t most, const std::function<bool(size_t)>& meets_budget) {
    size_t failing = 0;
    size_t passing = std::min<size_t>(1, most);
    while (passing > failing && !meets_budget(passing))
      failing = std::exchange(passing, std::min(2 * passing, most));
    while (passing > failing + 1) {
      const size_t middle = (failing + passing) / 2;
      (meets_budget(middle) ? passing : failing) = middle;
    }
  }

  bool needs_float() const {
    return options_.allow_float && report_.scores && !is_within_budget(*report_.scores);
  }

  Model quantize_weights() {
    Model model = float_;
    report_.layers = quantize_weights_only(model, options_, {}, report_.exceptions);
    if (report_.layers.empty())
      report_.warnings.emplace_back("the model has no weights that are worth quantizing");
    if (!options_.samples) return model;
    split_samples(*options_.samples);
    report_.scores = score(model);
    if (!needs_float()) return model;
    const std::vector<LayerError> worst = report_.layers;
    search_fewest(worst.size(), [&](size_t count) {
      Model trial = float_;
      QuantizeReport report = report_;
      report.exceptions.clear();
      report.layers =
          quantize_weights_only(trial, options_, std::span(worst).first(count), report.exceptions);
      report.scores = score(trial);
      if (!is_within_budget(*report.scores)) return false;
      std::tie(model, report_) = std::pair(trial, report);
      return true;
    });
    return model;
  }

  Model quantize_all() {
    Model prepared = float_;
    prepare_for_8_bits(prepared);
    if (options_.target) options_.target->rewrite(prepared);
    if (options_.samples && options_.training.steps > 0)
      require_trainable(prepared, *options_.samples);
    const NodeTypes nodes = NodeTypes::choose(prepared.main(), options_);
    if (!options_.samples) {
      const Plan plan = Plan::make(prepared.main(), nodes, {}, options_);
      record(plan);
      return emit_quantized(prepared, plan).model;
    }
    split_samples(*options_.samples);
    const CalibratedQuantizer quantizer(prepared, nodes, samples_, options_, report_);
    Candidate best = quantizer.build(nodes);
    report_.scores = score(best.emitted.model);
    if (needs_float()) leave_worst_in_float(quantizer, best);
    if (options_.training.steps > 0) keep_better_of_tuned(best);
    report_.layers = measure(best, false);
    record(best.plan);
    return best.emitted.model;
  }

  void keep_better_of_tuned(Candidate& best) {
    TrainingOptions training = options_.training;
    training.seed = options_.seed;
    training.threads = options_.threads;
    FineTuning& tuning = report_.fine_tuning.emplace();
    Emitted tuned = fine_tune(best, float_, training_samples_, training, tuning.curve);
    tuning.before = report_.scores.value_or(Scores{});
    tuning.after = score(tuned.model);
    tuning.kept = std::pair(tuning.after.points_lost(), tuning.after.relative_error) <
                  std::pair(tuning.before.points_lost(), tuning.before.relative_error);
    if (!tuning.kept) return;
    best.emitted = std::move(tuned);
    report_.scores = tuning.after;
  }

  void leave_worst_in_float(const CalibratedQuantizer& quantizer, Candidate& best) {
    std::vector<LayerError> worst = measure(best, true);
    std::ranges::stable_sort(worst, std::greater(), &LayerError::effect);
    const NodeTypes all = best.plan.nodes;
    search_fewest(worst.size(), [&](size_t count) {
      NodeTypes nodes = all;
      for (size_t i = 0; i < count; ++i)
        nodes.keep_float(best.source.main(), worst[i].node, kOverBudget);
      nodes.spread_float(best.source.main());
      Candidate trial = quantizer.build(nodes);
      const Scores scores = score(trial.emitted.model);
      if (!is_within_budget(scores)) return false;
      best = std::move(trial);
      report_.scores = scores;
      return true;
    });
  }

  std::vector<LayerError> measure(const Candidate& candidate, bool with_effects) const {
    const size_t count = std::clamp<size_t>(samples_.fitting.size() / 24, 4, with_effects ? 32 : 8);
    return measure_layers(candidate.source, candidate.plan, candidate.emitted,
                          samples_.held_out.first(count), with_effects, options_.threads);
  }

  void record(const Plan& plan) {
    report_.exceptions = plan.nodes.exceptions;
    std::ranges::copy(plan.warnings, std::back_inserter(report_.warnings));
  }

  QuantizeOptions options_;
  Model float_;

  SampleSplit samples_;
  // All that are not held out.
  Samples training_samples_;
  QuantizeReport report_;
};

}  // namespace

QuantizeResult quantize_model(const Model& source, const QuantizeOptions& options) {
  validate(options);
  return Run(source, options).finish();
}

}  // namespace pare
