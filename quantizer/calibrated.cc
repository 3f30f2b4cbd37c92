#include "quantizer/calibrated.h"

#include "quantizer/channel_effects.h"
#include "quantizer/float_regions.h"
#include "quantizer/regions.h"
#include "quantizer/sentinels.h"
#include "quantizer/smoothing.h"
#include "training/informative_samples.h"

namespace pare {
namespace {

// Rounding costs the number of weights times the width of a block. 4 bits have far more to gain.
int64_t affordable_block(const Subgraph& graph, const QuantizeOptions& options) {
  constexpr int64_t kBudget = 8'000'000'000;
  constexpr int64_t kWidestBlock = 1280;
  if (options.has_4_bit_nodes()) return kWidestBlock;
  return std::clamp(kBudget / (1 + layer_weight_count(graph)), kNarrowestBlock, kWidestBlock);
}

// All that may be stored in integers.
std::vector<TensorId> tensors_to_observe(const Subgraph& graph, const NodeRecipes& recipes,
                                         const QuantizeOptions& options) {
  if (!options.has_integer_nodes()) return {};
  std::set<TensorId> all(graph.inputs.begin(), graph.inputs.end());
  all.insert(graph.outputs.begin(), graph.outputs.end());
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (!recipes.is_quantized(id)) continue;
    all.insert(graph.nodes[id].inputs.begin(), graph.nodes[id].inputs.end());
    all.insert(graph.nodes[id].outputs.begin(), graph.nodes[id].outputs.end());
  }
  return float_activations(graph, {all.begin(), all.end()});
}

Samples all_but(const Samples& samples, const std::vector<size_t>& sorted) {
  std::vector<size_t> others;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!std::ranges::binary_search(sorted, i)) others.push_back(i);
  }
  return samples.subset(others);
}

}  // namespace

CalibratedQuantizer::CalibratedQuantizer(Model prepared, NodeRecipes& recipes,
                                         const Samples& samples, const QuantizeOptions& options,
                                         QuantizeReport& report)
    : options_(options) {
  const std::vector<size_t> informative = informative_samples(samples);
  samples_ = samples.subset(informative);
  const Samples for_trials = samples_.first(samples_.size() - judging_count(samples_.size()));
  const Samples judges = samples_.after(for_trials.size());

  const std::vector<TensorId> observed = tensors_to_observe(prepared.main(), recipes, options);
  Evidence trial{for_trials, calibrate(prepared, observed, for_trials, options.threads)};
  Evidence all{samples_, trial.statistics};
  const std::vector<TensorStatistics> of_judges =
      calibrate(prepared, observed, judges, options.threads);
  std::vector<TensorStatistics> of_repeats =
      calibrate(prepared, observed, all_but(samples, informative), options.threads);
  for (size_t id = 0; id < all.statistics.size(); ++id) {
    all.statistics[id].merge_unseen(of_judges[id]);
    // Repeats widen the ranges, but are no further evidence.
    of_repeats[id].count = 0;
    all.statistics[id].merge(of_repeats[id]);
  }

  keep_regions_float_by_samples(prepared.main(), recipes, all.statistics, options);
  const std::vector<TensorId> cut = bound_sentinels(prepared.main(), recipes, all.statistics);
  trial.statistics.resize(all.statistics.size());
  for (const TensorId id : cut) trial.statistics[id] = all.statistics[id];
  if (options.smooths()) {
    for (const Rescaled& rescaled :
         smooth_layers(prepared.main(), recipes, all.statistics, options)) {
      rescaled.add_to(all.statistics);
      rescaled.add_to(trial.statistics);
      ++report.smoothed_tensors;
    }
    all.statistics.resize(prepared.main().tensors.size());
    trial.statistics.resize(all.statistics.size());
  }

  if (needs_effects(prepared, recipes, trial, options))
    measure_effects(prepared.main(), for_trials, options.threads, trial.statistics);
  for (size_t id = 0; id < all.statistics.size(); ++id)
    all.statistics[id].effects = trial.statistics[id].effects;

  steps_ = choose_steps(prepared, recipes, trial, judges, cut, options, report.trials);
  adjusted_ = Adjusted::of(prepared, recipes, std::move(all), steps_, options);
  recipes = adjusted_.recipes;
  samples_ = fitting_samples(prepared, samples_, options);
  report.calibration_samples = samples.size();
  report.dead_channels = adjusted_.dead_channels;
  report.copied_channels = adjusted_.copied_channels;
  report.split_layers = adjusted_.split_layers;
  report.equalized_pairs = adjusted_.equalized_pairs;
  report.searched_ranges = steps_.search_ranges;
}

Candidate CalibratedQuantizer::build(const NodeRecipes& recipes) const {
  return adjusted_.build(recipes, samples_, steps_, affordable_block(source().main(), options_),
                         options_);
}

}  // namespace pare
