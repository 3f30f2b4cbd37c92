#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "training/augmentation.h"
#include "training/data/deadline.h"
#include "training/data/samples.h"
#include "training/parameters.h"

namespace pare {

struct TrainingOptions {
  int steps = 0;
  // If the steps would take longer, the schedules skip ahead so as to end on time.
  Deadline deadline;
  int batch = 32;
  Optimizer optimizer;
  // The peak rate, relative to the size of each layer's weights.
  double rate = 0.02;
  RateSchedule rate_schedule = RateSchedule::kCosine;
  // The share of the loss that is distance from the teacher; labels or targets give the rest. By
  // default half if there are any, and otherwise all.
  std::optional<double> distillation;
  double temperature = 2;
  Augmentation augmentation;
  // Teaches in place of the model before the change.
  std::optional<Model> teacher;
  // If set, the result is the step that does best on these, not the last one.
  std::optional<Samples> validation;
  uint64_t seed = 0;
  int threads = 1;
  // If set, progress is saved here every few seconds, and the same run started again goes on from
  // there to the same result. It stays, also after the last step, until `discard_progress`.
  std::string resume_path;
  // The fingerprints of the runs that were made with these options or with copies of them.
  std::shared_ptr<std::set<uint64_t>> runs = std::make_shared<std::set<uint64_t>>();
};

// The `resume_path` for a run that writes `output`. A stream has none.
std::string resume_path_for(const std::string& output);
// Removes the saved progress of `options.runs`, and no other. Call it once their result is safe.
void discard_progress(const TrainingOptions& options);

struct TrainingHooks {
  // The constants to train. By default the weights and biases of convolutions and dense layers.
  std::vector<TensorId> parameters;
  // Whether few samples are stretched: by remixing them, unless the options ask for an
  // augmentation, and by mimicking the teacher's features.
  bool stretches_samples = false;
  // Whether the samples are too few to show most of a classifier's classes. See Objective.
  bool lacks_classes = false;
  // Called before each step, which counts from 1, with the step that was taken last. It may change
  // masks, and nothing else, and says whether it did.
  std::function<bool(int previous, int step, Parameters&)> before_step;
  // Earlier steps cannot be the result, as their masks are not final. Step 0 is the start.
  int first_final_step = 0;
  // Maps each weight and bias, once masked, to what the forward pass reads and the result holds.
  WeightMap map_weights;
  // Follows the loss in the progress bar.
  std::function<std::string(int step)> status;
  // Differs between runs whose hooks differ, so that one never resumes the other. With a deadline,
  // where a run starts depends on the clock, and this must also stand for the student.
  std::string identity;
};

// One point of a training curve: the mean loss since the point before.
struct TrainingPoint {
  int32_t step;
  float loss;
  float rate;
};

struct TrainingResult {
  std::vector<TrainingPoint> curve;
  // The step whose values the student now has.
  int kept_step = 0;
  // Fewer than were asked for if the deadline was near.
  int steps_taken = 0;
};

// Fine-tunes the student's float32 constants in place; tensor ids stay. Weights that are zero stay
// zero, unless a hook changes their mask. The teacher has the same inputs and outputs. Fails before
// the first step if an op has no gradient or a sample is bad, and as soon as the loss diverges.
// Under `mpirun` the ranks share the work, and it returns only in the first: see Team.
TrainingResult train(Model& student, const Model& teacher, const Samples& samples,
                     const TrainingOptions& options, const TrainingHooks& hooks = {});

// Fails as `train` would for ops that have no gradient.
void require_trainable(const Model& student, const Samples& samples);

}  // namespace pare
