#include "quantizer/calibrated.h"

#include "quantizer/dead_channels.h"
#include "quantizer/equalization.h"
#include "quantizer/range_search.h"
#include "quantizer/refinement.h"

namespace pare {
namespace {

// A trial sees few samples, so a step must lower the error by more than chance would.
constexpr double kLeastGain = 0.03;
constexpr int64_t kNarrowestBlock = 192;

// Rounding costs the number of weights times the width of a block.
int64_t affordable_block(const Subgraph& graph) {
  constexpr int64_t kBudget = 8'000'000'000;
  constexpr int64_t kWidestBlock = 1280;
  int64_t weights = 1;
  for (const Tensor& tensor : graph.tensors) weights += std::ssize(tensor.data.as<float>());
  return std::clamp(kBudget / weights, kNarrowestBlock, kWidestBlock);
}

// The model up to its logits, whose error varies far less from sample to sample than that of the
// probabilities or the winning class.
Model without_decision(Model model) {
  Subgraph& graph = model.main();
  const std::vector<NodeId> producers = graph.producers();
  std::vector<TensorId> outputs;
  for (TensorId id : graph.outputs) {
    for (; producers[id] != kAbsent; id = graph.nodes[producers[id]].inputs[0]) {
      const Node& node = graph.nodes[producers[id]];
      const bool decides = node.op == Op::SOFTMAX || node.op == Op::ARG_MAX ||
                           node.op == Op::RESHAPE || is_float_by_design(node);
      if (!decides || graph.tensors[node.inputs[0]].is_constant()) break;
    }
    if (std::ranges::count(outputs, id) == 0) outputs.push_back(id);
  }
  graph.outputs = outputs;
  model.signatures.clear();
  return model;
}

Candidate build_candidate(const Model& model, const NodeTypes& nodes,
                          const std::vector<Range>& ranges, const Samples& samples, bool clip,
                          int64_t widest_block, const QuantizeOptions& options) {
  Candidate candidate{model, Plan::make(model.main(), nodes, ranges, options), {}};
  candidate.emitted = emit_quantized(model, candidate.plan);
  if (options.refine)
    refine_layers(model, candidate.plan, samples, {clip, widest_block, options.threads},
                  candidate.emitted);
  return candidate;
}

}  // namespace

CalibratedQuantizer::CalibratedQuantizer(Model prepared, const NodeTypes& nodes,
                                         const SampleSplit& samples, const QuantizeOptions& options,
                                         QuantizeReport& report)
    : model_(std::move(prepared)), samples_(samples.fitting), options_(options) {
  Subgraph& graph = model_.main();
  statistics_ = calibrate(model_, samples_, options.threads);
  if (options.refine)
    report.dead_channels = remove_dead_channels(graph, nodes, statistics_, samples_.size());
  const Recipe recipe = choose_recipe(nodes, samples.held_out, report.trials);
  if (recipe.equalize)
    report.equalized_pairs =
        equalize_layers(graph, nodes, statistics_, options.has_channel_scales());
  search_ranges_ = report.searched_ranges = recipe.search_ranges;
  ranges_ = activation_ranges(graph, statistics_, search_ranges_);
  report.calibration_samples = samples_.size();
}

Candidate CalibratedQuantizer::build(const NodeTypes& nodes) const {
  return build_candidate(model_, nodes, ranges_, samples_, search_ranges_,
                         affordable_block(model_.main()), options_);
}

CalibratedQuantizer::Recipe CalibratedQuantizer::choose_recipe(const NodeTypes& nodes,
                                                               const Samples& held_out,
                                                               std::vector<Trial>& trials) const {
  Recipe recipe{options_.equalize == Use::kAlways, options_.search_ranges == Use::kAlways};
  if (!options_.refine) return recipe;
  const size_t count = std::max<size_t>(samples_.size() / 16, 16);
  const Model cut = without_decision(model_);
  // Nothing if there is nothing to equalize.
  const auto error_of = [&](const Recipe& tried) -> std::optional<double> {
    Model model = cut;
    std::vector<TensorStatistics> statistics = statistics_;
    if (tried.equalize) {
      if (equalize_layers(model.main(), nodes, statistics, options_.has_channel_scales()) == 0)
        return std::nullopt;
    }
    const Candidate candidate = build_candidate(
        model, nodes, activation_ranges(model.main(), statistics, tried.search_ranges),
        samples_.first(count), tried.search_ranges, kNarrowestBlock, options_);
    return evaluate(candidate.emitted.model, cut, held_out.first(count),
                    {.threads = options_.threads})
        .relative_error;
  };
  std::optional<double> best;
  const auto try_step = [&](const char* name, Use use, bool Recipe::*step) {
    if (use != Use::kAuto) return;
    Recipe tried = recipe;
    tried.*step = true;
    const std::optional<double> error = error_of(tried);
    if (error && !best) best = error_of(recipe);
    if (!error || !best) return;
    trials.push_back({name, *best, *error, *error < (1 - kLeastGain) * *best});
    if (trials.back().taken) std::tie(recipe, best) = std::pair(tried, error);
  };
  try_step("equalization", options_.equalize, &Recipe::equalize);
  try_step("range search", options_.search_ranges, &Recipe::search_ranges);
  return recipe;
}

}  // namespace pare
