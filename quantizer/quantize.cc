#include "quantizer/quantize.h"

#include "graph/bodies.h"
#include "graph/edit.h"
#include "graph/metadata/ends.h"
#include "graph/signatures.h"
#include "graph/targets/stock/check.h"
#include "graph/targets/stock/dynamic_rows.h"
#include "graph/targets/stock/half_biases.h"
#include "graph/targets/stock/shared_buffers.h"
#include "graph/targets/stock/sparse_weights.h"
#include "quantizer/calibrated.h"
#include "quantizer/fine_tuning.h"
#include "quantizer/float_search.h"
#include "quantizer/int16_forms.h"
#include "quantizer/log_softmax.h"
#include "quantizer/preparation.h"
#include "quantizer/structure.h"
#include "quantizer/tables.h"
#include "quantizer/variance_floor.h"
#include "runtime/base/text.h"
#include "runtime/ops/block_weights.h"
#include "training/data/bisection.h"
#include "training/frontier.h"

namespace pare {
namespace {

void require_type_of_target(const QuantizeOptions& options) {
  const std::vector<std::string>& types = options.target->quantizing->types;
  const auto is_taken = [&](const auto& named) {
    return named.second == options.scheme && std::ranges::count(types, named.first) > 0;
  };
  require(std::ranges::any_of(named_schemes(), is_taken) && !options.has_4_bit_nodes(),
          "--target {} has no kernels for this type. Use --type {}, with weights of 8 bits or more",
          options.target->name, join(types, " or "));
}

void validate(const QuantizeOptions& options) {
  require(options.samples || options.training.steps == 0, "--steps needs --data to train on");
  const bool is_plain_8_bits = is_8bit(options.usual_recipe().activations) && options.bits == 8;
  require(options.training.steps == 0 || (is_plain_8_bits && options.node_rules.empty()),
          "--steps is for --type uint8 and int8, without --bits 4 or --node");
  if (options.target) require_type_of_target(options);
  require(
      options.bits == 8 || (options.scheme != Scheme::kUInt8 && options.scheme != Scheme::kFloat16),
      "--bits 4 is for --type dynamic, int8 and int16x8");
  require(!options.has_4_bit_nodes() || options.has_channel_scales(),
          "4-bit weights need a scale for each channel. Leave out --per-tensor, and --type uint8");
  require(options.has_integer_nodes() ||
              (options.input_type.value_or(DataType::kFloat32) == DataType::kFloat32 &&
               options.output_type.value_or(DataType::kFloat32) == DataType::kFloat32),
          "float16 and dynamic models have float inputs and outputs. Use --type uint8 or int8");
}

void require_whole_indices(const Subgraph& graph, const QuantizeOptions& options) {
  if (options.input_type.value_or(DataType::kFloat32) == DataType::kFloat32) return;
  for (const TensorId id : Structure(graph).index_inputs()) {
    fail("input '{}' holds indices, which rounding would change. Leave out --input-type",
         graph.tensors[id].name);
  }
}

// Each node is named once, with its last reason.
void add_exceptions(const std::vector<TypeFallback>& more, std::vector<TypeFallback>& all) {
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < all.size(); ++i) places[all[i].node] = i;
  for (const TypeFallback& exception : more) {
    const auto [place, is_new] = places.try_emplace(exception.node, all.size());
    if (is_new) all.push_back(exception);
    all[place->second].reason = exception.reason;
  }
}

void keep_float(const Model& model, std::span<const FloatChoice> choices, NodeRecipes& recipes) {
  std::set<std::string> names;
  for (const FloatChoice& choice : choices) {
    if (choice.node != kAbsent) recipes.keep_float(choice.node, kOverBudget);
    if (choice.node == kAbsent) names.insert(choice.name);
  }
  for (size_t index = 0; index < model.subgraphs.size(); ++index) {
    const Subgraph& graph = model.subgraphs[index];
    std::vector<Placed>& nodes = index == 0 ? recipes.nodes : recipes.bodies[index - 1];
    for (size_t id = 0; id < nodes.size(); ++id) {
      if (names.contains(graph.name_of(graph.nodes[id]))) nodes[id] = {{}, kOverBudget};
    }
  }
  recipes.spread_float(model.main());
}

// As many samples as the model runs in a few seconds of one core.
size_t affordable_samples(const Model& model, const std::optional<Samples>& samples) {
  constexpr double kBudget = 2.5e11;
  constexpr double kFewest = 48;
  constexpr double kMost = 1024;
  if (!samples) return 0;
  return static_cast<size_t>(
      std::clamp(kBudget / cost_of(sized_for(model, samples->inputs(0))), kFewest, kMost));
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
  Candidate candidate;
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
    require_patterns_match(float_, options);
    number_shared_weights(float_);
    prepare();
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

  void prepare() {
    prepared_ = float_;
    if (options_.target) tailoring_ = tailor_before_quantizing(prepared_, *options_.target);
    if (options_.has_integer_nodes()) prepare_integer_forms();
    const bool calibrates =
        options_.samples && (options_.has_integer_nodes() || options_.has_4_bit_nodes());
    if (calibrates && !options_.has_integer_nodes()) give_own_biases(prepared_.main());
    if (options_.training.steps > 0) require_trainable(prepared_, *options_.samples);
    recipes_ = NodeRecipes::choose(prepared_, options_);
    if (!calibrates) return;
    calibration_ =
        gate_.fitting()->first(options_.most_samples ? *options_.most_samples : affordable_);
    calibrated_.emplace(prepared_, recipes_, calibration_, options_, report_);
    prepared_ = calibrated_->source();
  }

  void prepare_integer_forms() {
    require_whole_indices(prepared_.main(), options_);
    if (!options_.allow_float && !options_.input_type && options_.quantizes_activations())
      take_indices_as_integers(prepared_);
    if (options_.samples)
      spell_out_wide_log_softmaxes(prepared_, *gate_.fitting(), options_.threads);
    if (options_.samples && !options_.allow_float)
      put_floors_under_variances(prepared_, *gate_.fitting(), options_.threads);
    // Where floats are allowed, the ops that lack int16 are more exact in them.
    if (options_.scheme == Scheme::kInt16x8 && !options_.allow_float)
      prepare_for_int16(prepared_, options_);
    prepare_for_8_bits(prepared_);
    if (options_.target) options_.rules().rewrite(prepared_);
  }

  Candidate build(const NodeRecipes& recipes) const {
    if (calibrated_) return calibrated_->build(recipes);
    Plan plan = Plan::make(prepared_.main(), recipes, {}, options_);
    Emitted emitted = emit_quantized(prepared_, plan);
    return {prepared_, std::move(plan), std::move(emitted)};
  }

  Attempt attempt(std::span<const FloatChoice> in_float) const {
    NodeRecipes recipes = recipes_;
    keep_float(prepared_, in_float, recipes);
    Attempt result{.report = report_, .candidate = build(recipes)};
    const Emitted& emitted = result.candidate.emitted;
    QuantizeReport& report = result.report;
    result.model = emitted.model;
    if (options_.has_integer_nodes()) report.exceptions = recipes.exceptions(prepared_.main());
    add_exceptions(emitted.exceptions, report.exceptions);
    report.warnings = result.candidate.plan.warnings;
    if (has_weights_in_blocks(result.model))
      report.warnings.emplace_back(
          "weights in blocks need LiteRT 2.1 or later. For an older runtime, give --block 0");
    if (!options_.has_integer_nodes() && emitted.weight_errors.empty() && in_float.empty())
      report.warnings.emplace_back("the model has no weights that are worth quantizing");
    return result;
  }

  static std::vector<LayerError> weight_errors(const Candidate& candidate) {
    std::vector<LayerError> errors;
    for (const WeightError& error : candidate.emitted.weight_errors)
      errors.push_back({kAbsent, error.name, error.op, error.own});
    std::ranges::stable_sort(errors, std::greater(), &LayerError::own);
    return errors;
  }

  std::vector<FloatChoice> rank_nodes(const Attempt& all) const {
    std::vector<FloatChoice> worst =
        rank_by_effect(prepared_.main(), recipes_, measure(all.candidate, true));
    // These come last, since rounding weights alone does the least harm.
    for (const LayerError& layer : weight_errors(all.candidate))
      worst.push_back({kAbsent, layer.name});
    return worst;
  }

  QuantizeResult checked(Attempt attempt) const {
    if (options_.training.steps > 0) keep_better_of_tuned(attempt);
    attempt.report.layers = options_.has_integer_nodes() ? measure(attempt.candidate, false)
                                                         : weight_errors(attempt.candidate);
    look_up_packed_tables(attempt.model);
    flatten_before_dynamic_layers(attempt.model);
    match_biases_to_half_weights(attempt.model);
    Model model = split_signatures(std::move(attempt.model), original_);
    protect_shared_buffers(model);
    if (options_.stores_sparse()) store_sparse_for_stock(model);
    if (options_.target) tailor(model, attempt.report);
    mend_value_bounds(model, original_);
    options_.preprocessing.store_in(model);
    require_stock_runs(model);
    attempt.report.check = gate_.check(join_signatures(model));
    return {std::move(model), std::move(attempt.report)};
  }

  void tailor(Model& model, QuantizeReport& report) const {
    const Tailoring last = tailor_to_target(model, *options_.target, options_.allow_float);
    for (const Tailoring* tailoring : {&tailoring_, &last})
      std::ranges::copy(tailoring->warnings, std::back_inserter(report.warnings));
  }

  void keep_better_of_tuned(Attempt& attempt) const {
    TrainingOptions training = options_.training;
    training.seed = options_.seed;
    training.threads = options_.threads;
    FineTuning& tuning = attempt.report.fine_tuning.emplace();
    Emitted tuned = fine_tune(attempt.candidate, float_, *gate_.fitting(), training, tuning.curve);
    tuning.before = gate_.try_out(attempt.model);
    tuning.after = gate_.try_out(tuned.model);
    tuning.kept = std::pair(tuning.after.points_lost(), tuning.after.relative_error) <
                  std::pair(tuning.before.points_lost(), tuning.before.relative_error);
    if (!tuning.kept) return;
    attempt.model = tuned.model;
    attempt.candidate.emitted = std::move(tuned);
  }

  std::vector<LayerError> measure(const Candidate& candidate, bool with_effects) const {
    if (!calibrated_ || !options_.has_integer_nodes()) return {};
    const size_t count =
        std::clamp<size_t>(calibration_.size() / 24, with_effects ? 4 : 2, with_effects ? 32 : 8);
    return measure_layers(candidate.source, candidate.plan, candidate.emitted,
                          calibration_.first(count), with_effects, options_.threads);
  }

  QuantizeOptions options_;
  // The source with plain float weights, and the same with its signatures joined.
  Model original_;
  Model float_;
  size_t affordable_;
  Gate gate_;
  Model prepared_;
  Tailoring tailoring_;
  NodeRecipes recipes_;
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
