#include "tools/search/compress.h"

#include <algorithm>

#include "graph/signatures.h"
#include "graph/tflite/writer.h"
#include "runtime/base/fingerprint.h"
#include "runtime/base/log.h"
#include "tools/search/weight_ranking.h"
#include "training/data/progress.h"

namespace pare {
namespace {

// Without any budget, a search aims at a loss that few would notice.
constexpr double kUsualPoints = 1;
constexpr size_t kMostHeldOut = 2000;
// Quantizing needs few samples, and telling one point from two needs many.
constexpr double kLeastFittingShare = 0.25;
// Tailoring on more takes longer, and gains little without fine-tuning.
constexpr size_t kMostFitted = 1024;
// Each further check is another chance for luck, so few are made of what is only just within.
constexpr int kMostDoubtfulChecks = 2;
// Each runs two models on the held-out samples.
constexpr double kChecksToLeaveTimeFor = 3;
constexpr double kMostReservedShare = 0.3;

// Stands for all that the trials depend on. The limit on the size only steers the search.
uint64_t identify(const Model& source, const QuantizeOptions& usual) {
  const auto number = [](std::optional<DataType> type) {
    return type ? static_cast<int>(*type) : -1;
  };
  std::string flags = fmt::format("compress {} {} {} {} {} {} {}", usual.seed, usual.threads,
                                  usual.target ? usual.target->name : "", number(usual.input_type),
                                  number(usual.output_type), usual.limits.points.value_or(-1),
                                  usual.samples->metric() ? name_of(*usual.samples->metric()) : "");
  for (const auto& [pattern, points] : usual.limits.outputs)
    flags += fmt::format(" {}={}", pattern, points);
  return fingerprint(
      flags, fingerprint(write_tflite(source).text(), usual.samples->check_all(usual.threads)));
}

// The best first.
std::vector<const CompressionTrial*> candidates_of(const Trials& trials, const Goal& goal) {
  std::vector<const CompressionTrial*> candidates;
  for (const CompressionTrial& trial : trials.all()) {
    if (goal.fits(trial) && trial.is_within) candidates.push_back(&trial);
  }
  std::ranges::stable_sort(candidates, {}, [&](const CompressionTrial* trial) {
    return std::pair(goal.seeks_smallest ? 0 : trial->points_lost, trial->bytes);
  });
  return candidates;
}

void check_best(Trials& trials, const Goal& goal, const Gate& gate, Compression& result) {
  int doubtful_checks = 0;
  for (const CompressionTrial* trial : candidates_of(trials, goal)) {
    if (!trial->is_promising && ++doubtful_checks > kMostDoubtfulChecks) continue;
    if (result.chosen)
      log_info("{} is passed over: {}", result.chosen->settings.describe(), *result.check.failure);
    result.chosen = *trial;
    result.model = trials.model_of(*trial);
    result.check = gate.check(join_signatures(result.model));
    if (result.check.passed()) return;
  }
}

}  // namespace

Compression compress(const Model& source, const CompressOptions& options) {
  QuantizeOptions usual = options.usual;
  const Goal goal{options.most_bytes, usual.limits.is_given() || !options.most_bytes};
  if (!usual.limits.is_given() && !options.most_bytes) usual.limits.points = kUsualPoints;
  if (usual.target) {
    Model trial = source;  // so that a misfit fails before the search
    for (const std::string& warning : tailor_to_target(trial, *usual.target).warnings)
      log_message(LogLevel::kWarning, warning);
  }
  const Model joined = join_signatures(source);
  const Gate gate(joined, usual.samples,
                  {.limits = usual.limits,
                   .most_held_out = kMostHeldOut,
                   .chooses = true,
                   .least_fitting_share = kLeastFittingShare,
                   .seed = usual.seed,
                   .threads = usual.threads});
  require(
      gate.held_out_count() > 0,
      "a search needs at least five samples: to fit on, to choose by and to check on. Give more");
  Compression result;
  if (!options.fixed) result.progress = {options.resume_path, identify(source, usual)};
  result.progress.claim({});
  usual.samples = gate.fitting()->first(kMostFitted);
  Compressor compressor(source, usual);
  Trials trials(compressor, gate, result.progress);
  if (options.fixed) {
    const CompressionTrial& trial = trials.of(*options.fixed);
    require(trial.refusal.empty(), "{}", trial.refusal);
  } else {
    const Pace pace(joined, *usual.samples, usual.threads, options.deadline);
    const double reserve =
        pace.seconds_for(2 * kChecksToLeaveTimeFor * static_cast<double>(gate.held_out_count()));
    try {
      const TimeLimit limit(options.deadline.earlier_by(
          std::min(reserve, kMostReservedShare * options.deadline.seconds_left())));
      explore(trials, goal, usual.target, [&] {
        return rank_weighted_nodes(source, usual.samples->of_one_size(), usual.seed, usual.threads);
      });
    } catch (const TimeLimit::Reached&) {
      result.ran_out_of_time = true;
    }
  }
  check_best(trials, goal, gate, result);
  result.trials.assign(trials.all().begin(), trials.all().end());
  return result;
}

}  // namespace pare
