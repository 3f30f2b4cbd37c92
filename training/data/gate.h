#pragma once

#include <optional>
#include <string>
#include <vector>

#include "training/data/drop_limits.h"
#include "training/data/metrics.h"

namespace pare {

struct GateOptions {
  DropLimits limits;
  // A fifth of the samples is held out, but no more than this unless a tight limit needs them.
  size_t most_held_out = 0;
  // Whether the command chooses among results, which takes samples of its own.
  bool chooses = false;
  // However tight the limit, this share of the samples stays for fitting.
  double least_fitting_share = 0.5;
  // Of seeded inputs.
  std::optional<ValueRange> range;
  uint64_t seed = 0;
  int threads = 1;
};

// How a result did against its source.
struct Check {
  // Absent if no sample was held out, so that the inputs were seeded.
  std::optional<Scores> held_out;
  // Those that `held_out` is on.
  Samples samples;
  // Such as "200 held-out samples". Empty if nothing was measured, since any loss is accepted.
  std::string basis;
  std::vector<Judgement> outputs;
  // Why the result must not be written.
  std::optional<std::string> failure;
  // Whether the failure is for want of samples, and not for a loss.
  bool lacks_samples = false;

  bool passed() const { return !failure; }
  // Of the worst output.
  std::optional<double> points_lost() const;
};

// What every command that changes a model's numbers passes through. It divides the samples, so that
// the result is judged on ones that nothing was fitted on or chosen by.
class Gate {
 public:
  // Fails, before any long work, if no result could be judged: for labels that the source does not
  // get right, or a source that does not run on seeded inputs.
  Gate(const Model& source, const std::optional<Samples>& samples, GateOptions options);

  // Absent without samples.
  const std::optional<Samples>& fitting() const { return fitting_; }

  size_t held_out_count() const { return held_out_.size(); }

  // For choosing among results. `chooses` must be set.
  Scores try_out(const Model& candidate) const;
  bool is_within(const Scores& scores) const;
  // Whether those scores are within the limits by enough that the check will most likely agree.
  bool is_promising(const Scores& scores) const;

  Check check(const Model& result) const;

 private:
  void divide(const Samples& samples);
  void prepare_seeding();
  Scores on_seeded_inputs(const Model& result, uint64_t stream, size_t count) const;
  Scores on_samples(const Model& result, const Samples& samples) const;
  std::optional<std::string> failure_on_fitted_samples(const Model& result,
                                                       const std::optional<Scores>& held_out) const;
  size_t seeded_count() const;

  GateOptions options_;
  // Only the part that Pare can run, if the inputs are seeded.
  Model source_;
  std::vector<std::optional<double>> limits_;
  std::optional<Samples> fitting_;
  Samples choosing_;
  Samples held_out_;
  bool judges_by_labels_ = true;
  std::vector<std::optional<ValueRange>> seeded_ranges_;
};

// Whether the source gets so many labels right that a ruined model would be over the limit. Fails
// if it does no better than guessing, since the labels are then most likely misread.
bool can_judge_by_labels(const Model& source, const Samples& samples, const DropLimits& limits,
                         int threads);

// Fails if the source scores so little by the samples' metric that a ruined model would be within
// the limit.
void require_metric_tells(const Model& source, const Samples& samples, const DropLimits& limits,
                          int threads);

// What one run of the graph costs, in multiplies.
double cost_of(const Subgraph& graph);

}  // namespace pare
