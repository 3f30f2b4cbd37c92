#include "quantizer/calibrated.h"

#include "quantizer/sentinels.h"
#include "training/informative_samples.h"

namespace pare {
namespace {

// Rounding costs the number of weights times the width of a block.
int64_t affordable_block(const Subgraph& graph) {
  constexpr int64_t kBudget = 8'000'000'000;
  constexpr int64_t kWidestBlock = 1280;
  int64_t weights = 1;
  for (const Tensor& tensor : graph.tensors) weights += std::ssize(tensor.data.as<float>());
  return std::clamp(kBudget / weights, kNarrowestBlock, kWidestBlock);
}

Samples all_but(const Samples& samples, const std::vector<size_t>& sorted) {
  std::vector<size_t> others;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!std::ranges::binary_search(sorted, i)) others.push_back(i);
  }
  return samples.subset(others);
}

}  // namespace

CalibratedQuantizer::CalibratedQuantizer(Model prepared, const NodeTypes& nodes,
                                         const Samples& samples, const QuantizeOptions& options,
                                         QuantizeReport& report)
    : options_(options) {
  const std::vector<size_t> informative = informative_samples(samples);
  samples_ = samples.subset(informative);
  const Samples for_trials = samples_.first(samples_.size() - judging_count(samples_.size()));
  const Samples judges = samples_.after(for_trials.size());

  Evidence trial{for_trials, calibrate(prepared, for_trials, options.threads)};
  Evidence all{samples_, trial.statistics};
  const std::vector<TensorStatistics> of_judges = calibrate(prepared, judges, options.threads);
  std::vector<TensorStatistics> of_repeats =
      calibrate(prepared, all_but(samples, informative), options.threads);
  for (size_t id = 0; id < all.statistics.size(); ++id) {
    all.statistics[id].merge(of_judges[id]);
    // Repeats widen the ranges, but are no further evidence.
    of_repeats[id].count = 0;
    all.statistics[id].merge(of_repeats[id]);
  }

  const std::vector<TensorId> cut = bound_sentinels(prepared.main(), nodes, all.statistics);
  trial.statistics.resize(all.statistics.size());
  for (const TensorId id : cut) trial.statistics[id] = all.statistics[id];

  steps_ = choose_steps(prepared, nodes, trial, judges, cut, options, report.trials);
  adjusted_ = Adjusted::of(std::move(prepared), nodes, std::move(all), steps_, options);
  report.calibration_samples = samples.size();
  report.dead_channels = adjusted_.dead_channels;
  report.equalized_pairs = adjusted_.equalized_pairs;
  report.searched_ranges = steps_.search_ranges;
}

Candidate CalibratedQuantizer::build(const NodeTypes& nodes) const {
  return adjusted_.build(nodes, samples_, steps_, affordable_block(adjusted_.model.main()),
                         options_);
}

}  // namespace pare
