#include "quantizer/quantize.h"

#include "graph/bodies.h"
#include "graph/edit.h"
#include "graph/signatures.h"
#include "graph/targets/stock/check.h"
#include "graph/targets/stock/sparse_weights.h"
#include "quantizer/calibrated.h"
#include "quantizer/fine_tuning.h"
#include "quantizer/float_search.h"
#include "quantizer/frontier.h"
#include "quantizer/log_softmax.h"
#include "quantizer/preparation.h"
#include "quantizer/weight_only.h"
#include "training/data/bisection.h"

namespace pare {
namespace {

void validate(const QuantizeOptions& options) {
  require(options.samples || options.training.steps == 0, "--steps needs --data to train on");
  if (options.quantizes_activations()) return;
  require(options.input_type.value_or(DataType::kFloat32) == DataType::kFloat32 &&
              options.output_type.value_or(DataType::kFloat32) == DataType::kFloat32,
          "float16 and dynamic models have float inputs and outputs. Use --type uint8 or int8");
  require(options.training.steps == 0, "--steps is for --type uint8 and int8");
  require(!options.target, "a DSP needs 8-bit activations. Use --target with --type uint8 or int8");
}

// As many samples as the model runs in a few seconds of one core.
size_t affordable_samples(const Model& model, const std::optional<Samples>& samples) {
  constexpr double kBudget = 4e11;
  constexpr double kFewest = 48;
  constexpr double kMost = 1024;
  if (!samples) return 0;
  return static_cast<size_t>(
      std::clamp(kBudget / cost_of(sized_for(model, *samples)), kFewest, kMost));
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

// A quantized model with its signatures still joined.
struct Attempt {
  Model model;
  QuantizeReport report;
  // If activations were calibrated.
  std::optional<Candidate> candidate;
  // If activations have 8 bits: the layers in loops and branches, the worst first.
  std::vector<LayerError> in_bodies;
};

class Run {
 public:
  Run(const Model& source, const QuantizeOptions& options)
      : options_(options),
        original_(with_float_weights(source)),
        float_(join_signatures(original_)),
        affordable_(affordable_samples(float_, options.samples)),
        gate_(float_, options.samples,
              {.limits = options.limits,
               .most_held_out = affordable_,
               .chooses = searches() || options.training.steps > 0,
               .range = seeded_range(options.preprocessing.completed_from(source)),
               .seed = options.seed,
               .threads = options.threads}) {
    options_.sparse = options.sparse && has_pruned_weights(source, original_);
    options_.preprocessing = options.preprocessing.completed_from(source);
    require_skips_match(float_, options);
    number_shared_weights(float_);
    if (options_.quantizes_activations()) prepare_activations();
  }

  QuantizeResult finish() && {
    Attempt all = attempt({});
    if (!searches() || gate_.is_promising(gate_.try_out(all.model))) return checked(std::move(all));
    const std::vector<FloatChoice> worst = rank_nodes(all);
    const std::optional<size_t> fewest = first_passing(worst.size(), [&](size_t count) {
      return gate_.is_promising(gate_.try_out(attempt(std::span(worst).first(count)).model));
    });
    if (!fewest) return checked(std::move(all));
    // The held-out samples may still disagree with those that chose. More float then meets both.
    for (size_t count = *fewest;; count = std::min(2 * count, worst.size())) {
      QuantizeResult result = checked(attempt(std::span(worst).first(count)));
      const Check& check = result.report.check;
      if (check.passed() || check.lacks_samples || count == worst.size()) return result;
    }
  }

 private:
  // Only a limit that the user gives is worth leaving nodes in float for.
  bool searches() const {
    return options_.allow_float && options_.limits.is_given() &&
           !options_.limits.accepts_any_loss();
  }

  void prepare_activations() {
    prepared_ = float_;
    if (options_.samples)
      spell_out_wide_log_softmaxes(prepared_, *gate_.fitting(), options_.threads);
    prepare_for_8_bits(prepared_);
    if (options_.target) options_.rules().rewrite(prepared_);
    if (options_.samples && options_.training.steps > 0)
      require_trainable(prepared_, *options_.samples);
    nodes_ = NodeTypes::choose(prepared_.main(), options_);
    if (!options_.samples) return;
    calibration_ =
        gate_.fitting()->first(options_.most_samples ? *options_.most_samples : affordable_);
    calibrated_.emplace(prepared_, nodes_, calibration_, options_, report_);
  }

  Attempt attempt(std::span<const FloatChoice> in_float) const {
    Attempt result{.model = float_, .report = report_};
    QuantizeReport& report = result.report;
    if (!options_.quantizes_activations()) {
      report.layers = quantize_weights_only(result.model, options_, in_float, report.exceptions);
      if (report.layers.empty() && in_float.empty())
        report.warnings.emplace_back("the model has no weights that are worth quantizing");
      return result;
    }
    NodeTypes nodes = nodes_;
    for (const FloatChoice& choice : in_float) {
      if (choice.node != kAbsent) nodes.keep_float(prepared_.main(), choice.node, kOverBudget);
    }
    nodes.spread_float(prepared_.main());
    if (calibrated_) result.candidate = calibrated_->build(nodes);
    const Plan plan =
        calibrated_ ? result.candidate->plan : Plan::make(prepared_.main(), nodes, {}, options_);
    result.model =
        calibrated_ ? result.candidate->emitted.model : emit_quantized(prepared_, plan).model;
    report.exceptions = plan.nodes.exceptions;
    result.in_bodies =
        quantize_weights_of_bodies(result.model, options_, in_float, report.exceptions);
    std::ranges::copy(plan.warnings, std::back_inserter(report.warnings));
    return result;
  }

  std::vector<FloatChoice> rank_nodes(const Attempt& all) const {
    std::vector<FloatChoice> worst;
    if (all.candidate) {
      worst = rank_by_effect(all.candidate->source.main(), nodes_, measure(*all.candidate, true));
    } else if (options_.quantizes_activations()) {
      worst = rank_by_effect(prepared_.main(), nodes_, {});
    } else {
      for (const LayerError& layer : all.report.layers) worst.push_back({layer.node, layer.name});
    }
    // These come last, since rounding weights alone does the least harm.
    for (const LayerError& layer : all.in_bodies) worst.push_back({kAbsent, layer.name});
    return worst;
  }

  QuantizeResult checked(Attempt attempt) const {
    if (attempt.candidate) {
      if (options_.training.steps > 0) keep_better_of_tuned(attempt);
      attempt.report.layers = measure(*attempt.candidate, false);
    }
    tidy(attempt.model);
    Model model = split_signatures(std::move(attempt.model), original_);
    if (options_.stores_sparse()) store_sparse_for_stock(model);
    options_.preprocessing.store_in(model);
    require_stock_runs(model);
    attempt.report.check = gate_.check(join_signatures(model));
    return {std::move(model), std::move(attempt.report)};
  }

  void keep_better_of_tuned(Attempt& attempt) const {
    TrainingOptions training = options_.training;
    training.seed = options_.seed;
    training.threads = options_.threads;
    FineTuning& tuning = attempt.report.fine_tuning.emplace();
    Emitted tuned = fine_tune(*attempt.candidate, float_, *gate_.fitting(), training, tuning.curve);
    tuning.before = gate_.try_out(attempt.model);
    tuning.after = gate_.try_out(tuned.model);
    tuning.kept = std::pair(tuning.after.points_lost(), tuning.after.relative_error) <
                  std::pair(tuning.before.points_lost(), tuning.before.relative_error);
    if (!tuning.kept) return;
    attempt.model = tuned.model;
    attempt.candidate->emitted = std::move(tuned);
  }

  std::vector<LayerError> measure(const Candidate& candidate, bool with_effects) const {
    const size_t count = std::clamp<size_t>(calibration_.size() / 24, 4, with_effects ? 32 : 8);
    return measure_layers(candidate.source, candidate.plan, candidate.emitted,
                          calibration_.first(count), with_effects, options_.threads);
  }

  QuantizeOptions options_;
  // The source with plain float weights, and the same with its signatures joined.
  Model original_;
  Model float_;
  size_t affordable_;
  Gate gate_;
  // For 8-bit activations.
  Model prepared_;
  NodeTypes nodes_;
  Samples calibration_;
  std::optional<CalibratedQuantizer> calibrated_;
  // What all attempts have in common.
  QuantizeReport report_;
};

}  // namespace

QuantizeResult quantize_model(const Model& source, const QuantizeOptions& options) {
  validate(options);
  return Run(source, options).finish();
}

}  // namespace pare
