#include "training/data/gate.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/base/log.h"
#include "runtime/ops/multiplies.h"
#include "training/data/runnable_part.h"

namespace pare {
namespace {

constexpr size_t kSamplesPerHeldOut = 5;
// With fewer held-out samples, a ruined model may pass by luck. It is then also run on some that it
// was fitted on, which can fail it but never vouch for it.
constexpr size_t kFewestToPassAlone = 16;
// With fewer, a rare class may be missing. Unless the answer is seen to vary on them, a constant
// one is looked for on the fitted samples too.
constexpr size_t kFewestToShowRareClasses = 64;
constexpr size_t kFittedSamplesChecked = 64;
// Seeded inputs for choosing and for checking come from streams of their own.
constexpr uint64_t kCheckingStream = 0;
constexpr uint64_t kChoosingStream = 1;
constexpr const char* kUncheckable =
    "Give --data with typical inputs, or --max-drop 100 to write it unchecked";

// Enough for a loss well within the limit to be seen as such.
size_t samples_wanted(const DropLimits& limits) {
  if (!limits.is_given()) return 0;
  return samples_to_rule_out(Judgement::proof_needed(limits.tightest()) / 4);
}

std::vector<std::optional<ValueRange>> ranges_of(const Samples& samples) {
  std::vector<std::optional<ValueRange>> ranges;
  for (size_t i = 0; i < samples.size(); ++i) {
    const std::vector<Array> inputs = samples.inputs(i);
    ranges.resize(inputs.size());
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (inputs[k].type == DataType::kString) continue;
      for (const float value : inputs[k].to_vector<float>()) {
        const auto [low, high] = ranges[k].value_or(ValueRange(value, value));
        ranges[k] = {std::min(low, value), std::max(high, value)};
      }
    }
  }
  return ranges;
}

// What can be compared with no samples at all. Seeded pictures hold nothing to detect, so a
// detector is judged by the candidates that its suppression chooses from.
Model part_for_seeding(const Model& model) {
  Model part = runnable_part(model);
  Subgraph& graph = part.main();
  const std::vector<OutputRole> roles = output_roles(graph);
  std::vector<TensorId> outputs;
  for (size_t i = 0; i < roles.size(); ++i) {
    if (roles[i].kind != OutputKind::kDetections) outputs.push_back(graph.outputs[i]);
  }
  for (const TensorId id : detection_candidates(graph)) {
    if (std::ranges::count(outputs, id) == 0) outputs.push_back(id);
  }
  if (!outputs.empty()) graph.outputs = outputs;
  return part;
}

}  // namespace

double cost_of(const Subgraph& graph) {
  constexpr double kCostOfStoring = 50;  // one activation, in multiplies
  double cost = 1;
  for (const Node& node : graph.nodes) {
    cost += static_cast<double>(multiplies_of(graph, node));
    for (const TensorId id : node.outputs)
      cost += kCostOfStoring * static_cast<double>(element_count(graph.tensors[id].shape));
  }
  return cost;
}

bool can_judge_by_labels(const Model& source, const Samples& samples, const DropLimits& limits,
                         int threads) {
  constexpr size_t kSamplesExamined = 200;
  constexpr size_t kFewestToRefuse = 10;
  const Samples some = samples.shuffled(0).first(kSamplesExamined);
  const double top1 = evaluate(source, some, {.threads = threads}).top1.value_or(0);
  int32_t classes = std::max(class_count(source.main()).value_or(0), 2);
  for (size_t i = 0; i < some.size(); ++i) classes = std::max(classes, some.label(i) + 1);
  const double chance = 1.0 / classes;
  const double luck = std::sqrt(chance * (1 - chance) / static_cast<double>(some.size()));
  require(some.size() < kFewestToRefuse || top1 > chance + luck,
          "it gets {:.1f}% of the labels right before any change, which is no better than "
          "guessing, so no loss could show. Check the labels, --label-offset and --range, or give "
          "--max-drop 100 if the model is meant to learn them",
          100 * top1);
  std::map<int32_t, double> shares;
  for (size_t i = 0; i < some.size(); ++i)
    shares[some.label(i)] += 1 / static_cast<double>(some.size());
  double by_one_answer = chance;
  for (const auto& [label, share] : shares) by_one_answer = std::max(by_one_answer, share);
  const bool has_room = 100 * (top1 - by_one_answer) > limits.points.value_or(DropLimits::kDefault);
  if (!has_room)
    log_info("a top-1 of {:.1f}% leaves too little to lose, so agreement counts", 100 * top1);
  return has_room;
}

void require_metric_tells(const Model& source, const Samples& samples, const DropLimits& limits,
                          int threads) {
  constexpr size_t kSamplesExamined = 64;
  const Metric metric = samples.metric().value_or(Metric::kTop1);
  if (metric == Metric::kTop1 || limits.accepts_any_loss()) return;
  const std::optional<TaskScore> score =
      evaluate(source, source, samples.shuffled(0).first(kSamplesExamined), {.threads = threads})
          .task_score();
  require(score.has_value(),
          "on these samples there is nothing for --metric {} to score. Give ones that the model "
          "finds something in",
          name_of(metric));
  const double points = metric == Metric::kPsnr ? score->value : 100 * score->value;
  const double limit = limits.points.value_or(DropLimits::kDefault);
  require(points > limit,
          "it scores {:.3g} by {} before any change, so even a ruined model would be within the "
          "limit. Check the labels, --label-offset and --range, and give a smaller --max-drop, or "
          "100 if the model is meant to learn them",
          score->value, name_of(metric));
}

std::optional<double> Check::points_lost() const {
  std::optional<double> most;
  for (const Judgement& output : outputs)
    most = std::max(most.value_or(-INFINITY), output.loss.estimate.points);
  return most;
}

Gate::Gate(const Model& source, const std::optional<Samples>& samples, GateOptions options)
    : options_(std::move(options)), source_(source) {
  if (samples) divide(*samples);
  const bool judges = !options_.limits.accepts_any_loss();
  if (samples && samples->has_labels() && judges)
    judges_by_labels_ = can_judge_by_labels(source, *samples, options_.limits, options_.threads);
  if (samples) require_metric_tells(source, *samples, options_.limits, options_.threads);
  require(!samples || !samples->metric() || held_out_.size() > 0 || !judges,
          "a metric needs at least {} samples, so that one is held out. Give more",
          kSamplesPerHeldOut);
  const bool is_seeded = held_out_.size() == 0 || (options_.chooses && choosing_.size() == 0);
  if (is_seeded && (judges || options_.chooses)) prepare_seeding();
  limits_ = options_.limits.for_outputs_of(source_);
}

void Gate::divide(const Samples& samples) {
  const Samples mixed = samples.shuffled(options_.seed);
  const size_t parts = options_.chooses ? 2 : 1;
  size_t count = std::min(samples.size() / kSamplesPerHeldOut, options_.most_held_out);
  const auto spare =
      static_cast<size_t>((1 - options_.least_fitting_share) * static_cast<double>(samples.size()));
  if (count > 0) count = std::max(count, std::min(samples_wanted(options_.limits), spare / parts));
  held_out_ = mixed.first(count);
  if (options_.chooses) choosing_ = mixed.after(count).first(count);
  fitting_ = mixed.after(parts * count);
  mixed.first(parts * count).check_all(options_.threads);  // a bad one must not wait for the end
}

void Gate::prepare_seeding() {
  if (fitting_) {
    seeded_ranges_ = ranges_of(*fitting_);
  } else {
    source_ = part_for_seeding(source_);
  }
  try {
    const auto gives_numbers = [&] {
      return on_seeded_inputs(source_, kCheckingStream, 1).losses.size() ==
             source_.main().outputs.size();
    };
    // A logarithm or a root may need positive inputs.
    if (gives_numbers() || options_.range || fitting_) return;
    options_.range = {0, 1};
    if (!gives_numbers()) options_.range.reset();
  } catch (const Error& error) {
    fail("the result could not be checked, as the model does not run on seeded inputs: {}. {}",
         error.what(), kUncheckable);
  }
}

size_t Gate::seeded_count() const {
  constexpr double kBudget = 5e10;  // about a second of one core
  constexpr double kFewest = 12;
  constexpr double kMost = 64;
  const auto affordable =
      static_cast<size_t>(std::clamp(kBudget / cost_of(source_.main()), kFewest, kMost));
  return std::max(affordable, samples_wanted(options_.limits));
}

Scores Gate::on_seeded_inputs(const Model& result, uint64_t stream, size_t count) const {
  const Model part = fitting_ ? result : part_for_seeding(result);
  InputSeeder seeder(part, options_.range);
  for (size_t i = 0; i < seeded_ranges_.size(); ++i) {
    if (seeded_ranges_[i]) seeder.set_range(i, *seeded_ranges_[i]);
  }
  return evaluate(part, source_, Cases::seeded(source_, seeder, count, 2 * options_.seed + stream),
                  {.threads = options_.threads});
}

Scores Gate::on_samples(const Model& result, const Samples& samples) const {
  return evaluate(result, source_, Cases::from_samples(samples), {.threads = options_.threads},
                  judges_by_labels_);
}

Scores Gate::try_out(const Model& candidate) const {
  return choosing_.size() > 0 ? on_samples(candidate, choosing_)
                              : on_seeded_inputs(candidate, kChoosingStream, seeded_count());
}

bool Gate::is_within(const Scores& scores) const {
  return std::ranges::count(judge(scores.losses, limits_), Judgement::Outcome::kOver,
                            &Judgement::outcome) == 0;
}

bool Gate::is_promising(const Scores& scores) const {
  return std::ranges::all_of(judge(scores.losses, limits_), [](const Judgement& one) {
    const Estimate& loss = one.loss.estimate;
    const double margin = std::min(loss.at_most - loss.points, one.limit / 2);
    return one.limit >= DropLimits::kAnyLoss || loss.points + margin <= one.limit;
  });
}

Check Gate::check(const Model& result) const {
  Check check;
  const bool judges = !options_.limits.accepts_any_loss();
  if (held_out_.size() > 0) {
    check.held_out = on_samples(result, held_out_);
    check.samples = held_out_;
    check.basis = count_of(held_out_.size(), "held-out sample");
    check.outputs = judge(check.held_out->losses, limits_);
  } else if (judges) {
    check.basis = count_of(seeded_count(), "seeded input");
    check.outputs =
        judge(on_seeded_inputs(result, kCheckingStream, seeded_count()).losses, limits_);
  }
  if (!judges) return check;

  if (const Judgement* worst = worst_failure(check.outputs)) {
    check.failure = worst->describe_failure(check.basis);
    check.lacks_samples = worst->outcome == Judgement::Outcome::kUnproven;
  } else if (check.outputs.empty()) {
    check.failure = fmt::format("on {} the model gives nothing to compare", check.basis);
    check.lacks_samples = true;
  } else if (fitting_) {
    check.failure = failure_on_fitted_samples(result, check.held_out);
  }
  return check;
}

std::optional<std::string> Gate::failure_on_fitted_samples(
    const Model& result, const std::optional<Scores>& held_out) const {
  const bool counts_any_loss = held_out_.size() < kFewestToPassAlone;
  const bool may_miss_a_class =
      held_out && held_out->agreement && held_out_.size() < kFewestToShowRareClasses &&
      !std::ranges::all_of(held_out->losses, &OutputLoss::is_seen_to_vary);
  if (!counts_any_loss && !may_miss_a_class) return std::nullopt;
  const Samples fitted = fitting_->first(kFittedSamplesChecked);
  for (const Judgement& one : judge(on_samples(result, fitted).losses, limits_)) {
    const bool counts = counts_any_loss || one.loss.measure == Measure::kConstant;
    if (counts && one.outcome == Judgement::Outcome::kOver)
      return one.describe_failure(count_of(fitted.size(), "fitted sample"));
  }
  return std::nullopt;
}

}  // namespace pare
