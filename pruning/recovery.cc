#include "pruning/recovery.h"

#include <algorithm>
#include <cmath>

#include "pruning/classifier.h"
#include "pruning/unrolled.h"
#include "pruning/windows.h"
#include "runtime/base/fingerprint.h"
#include "runtime/base/log.h"
#include "training/data/feed.h"
#include "training/data/metrics.h"

namespace pare {
namespace {

// A tenth of the samples chooses the best step, but no more than this.
constexpr size_t kSamplesPerValidation = 10;
constexpr size_t kMostValidation = 200;
// With only a deadline, training ends after this many epochs, even if there is time left.
constexpr double kMostEpochs = 1000;
constexpr double kMostSteps = 100'000'000;
// The student runs forward and twice backward, and the teacher forward. Fewer steps do no good.
constexpr double kRunsPerExample = 5;
constexpr double kFewestSteps = 50;
// Where time is short, many small steps get further than few large ones.
constexpr int kSmallBatch = 8;
constexpr int kSamplesPerThread = 4;
// Of a run that starts pruned. Its masks change little by then, so the weights soon settle.
constexpr double kShareOfMovingMasks = 0.8;
// With fewer samples than this for each class, many classes have none. With more, the class scores
// teach more than they harm.
constexpr size_t kSamplesToShowMostClasses = 3;

Unrolled unrolled(const Model& model, const Samples& samples) {
  return {model, shapes_of(samples.inputs(0))};
}

// The one-shot result is close to a minimum, and a short run cannot mend what large steps break.
double rate_for(double steps, int batch) {
  constexpr double kRateOfShortRun = 0.002;
  constexpr double kStepsOfShortRun = 200;
  return std::min(kRateOfShortRun * std::sqrt(1.0 * batch / kSmallBatch) *
                      std::pow(steps / kStepsOfShortRun, 0.25),
                  TrainingOptions().rate);
}

int steps_for_deadline(const Model& dense, const Samples& samples, const PruneOptions& options,
                       int batch, const Pace& pace) {
  try {
    require(
        pace.seconds_for(kRunsPerExample * kFewestSteps * batch) < options.deadline.seconds_left(),
        "the time is too short for it");
    require_trainable(unrolled(dense, samples).model, samples);
  } catch (const Error& error) {
    if (options.schedule.is_given) throw;
    log_info("the time goes to refitting and not to fine-tuning, as {}", error.what());
    return 0;
  }
  const double steps = kMostEpochs * static_cast<double>(samples.size()) / batch;
  return static_cast<int>(std::clamp(steps, kFewestSteps, kMostSteps));
}

}  // namespace

Recovery::Recovery(const Model& dense, const Samples& samples, const PruneOptions& options,
                   const Pace& pace)
    : options_(options),
      pace_(pace),
      training_(options.training),
      samples_(samples),
      classes_(class_count(dense.main()).value_or(0)) {
  if (trains()) {
    require_trainable(unrolled(dense, samples).model, samples);
  } else if (options.trains_until_deadline) {
    if (!options.is_batch_given)
      training_.batch =
          std::clamp(kSamplesPerThread * training_.threads, kSmallBatch, training_.batch);
    training_.steps = steps_for_deadline(dense, samples, options, training_.batch, pace);
  }
  if (!trains()) return;
  std::ignore = Schedule(options.schedule, 0, training_.steps);  // it may fail, so before long work
  for (const Tensor& tensor : dense.main().tensors)
    dense_fingerprint_ = fingerprint(tensor.data.text(), dense_fingerprint_);
  const size_t count = std::min(samples.size() / kSamplesPerValidation, kMostValidation);
  if (training_.validation || count == 0) return;
  training_.validation = samples.first(count);
  samples_ = samples.after(count);
}

bool Recovery::follows_dense_model() const {
  return !training_.teacher && (!samples_.has_answers() || training_.distillation == 1);
}

bool Recovery::has_fewer_per_class(size_t samples) const {
  return follows_dense_model() && samples_.size() < samples * classes_;
}

// Training makes a wide layer on a small map learn the samples by heart, and the harm to other
// classes does not show on held-out samples of the same ones.
bool Recovery::keeps_refit(const PrunableLayer& layer) const {
  constexpr double kFewestWindowsPerInput = 4;
  return has_fewer_per_class(kSamplesToShowClass) &&
         windows_per_input(layer, samples_.size()) < kFewestWindowsPerInput;
}

int64_t Recovery::late_layers(const std::vector<PrunableLayer>& layers) const {
  if (!trains() || !has_fewer_per_class(kSamplesToShowMostClasses)) return 0;
  const auto last_trained =
      std::find_if(layers.rbegin(), layers.rend(),
                   [&](const PrunableLayer& layer) { return !keeps_refit(layer); });
  return last_trained != layers.rend() ? last_trained - layers.rbegin() : 0;
}

void Recovery::run(Model& model, const Model& teacher, Task task, Deadline deadline,
                   PruneReport& report) const {
  Unrolled student = unrolled(model, samples_);
  ScheduleOptions options = options_.schedule;
  if (task.starts_pruned)
    options = {.kind = ScheduleKind::kConstant,
               .end = static_cast<int>(kShareOfMovingMasks * training_.steps)};
  const Schedule schedule(options, task.sparsity, training_.steps,
                          task.starts_pruned ? task.sparsity : task.present_sparsity);
  // The trainer does not tell runs apart by a rate that a deadline may have set.
  const uint64_t identity = fingerprint(
      options_.is_rate_given ? fmt::format("{}", training_.rate) : "", dense_fingerprint_);
  GradualPruning pruning{
      std::move(task.goals), options_.pattern_in_use(), schedule, task.starts_pruned, {}, identity};
  for (LayerGoal& goal : pruning.goals) goal.layer = student.find({goal.layer})[0];

  // A classifier that is trained on few samples forgets the classes that they lack.
  const std::vector<PrunableLayer> layers = all_layers(student.model);
  const auto is_last = [&](const LayerGoal& goal) {
    return goal.layer.weights == layers.back().weights;
  };
  if (follows_dense_model() && class_count(model.main()) == layers.back().layer.outputs() &&
      layers.size() > 1 && std::ranges::none_of(pruning.goals, is_last))
    pruning.frozen = {layers.back().weights};

  if (task.starts_pruned) {
    const auto is_frozen = [&](const LayerGoal& goal) { return keeps_refit(goal.layer); };
    for (const LayerGoal& goal : pruning.goals) {
      if (is_frozen(goal)) pruning.frozen.push_back(goal.layer.weights);
    }
    std::erase_if(pruning.goals, is_frozen);
    pruning.lacks_classes = has_fewer_per_class(kSamplesToShowMostClasses);
  }

  TrainingOptions training = training_;
  training.deadline = deadline;
  if (task.starts_pruned && !options_.is_rate_given) {
    const double affordable =
        deadline.seconds_left() / pace_.seconds_for(kRunsPerExample * training.batch);
    training.rate =
        rate_for(deadline.is_set() ? std::min<double>(affordable, training.steps) : training.steps,
                 training.batch);
  }
  const TrainingResult result =
      prune_gradually(student.model, teacher, pruning, samples_, training);
  student.store_in(model);
  for (const TrainingPoint& point : result.curve)
    report.curve.push_back({point, schedule.sparsity_at(point.step)});
  report.method = PruneReport::Method::kFineTuning;
  report.steps_taken = result.steps_taken;
  report.kept_step = result.kept_step;
}

}  // namespace pare
