#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "training/augmentation.h"
#include "training/data/samples.h"
#include "training/parameters.h"

namespace pare {

struct TrainingOptions {
  int steps = 0;
  int batch = 32;
  Optimizer optimizer;
  // The peak rate, relative to the size of each layer's weights.
  double rate = 0.02;
  RateSchedule rate_schedule = RateSchedule::kCosine;
  // The share of the loss that is distance from the teacher; the labels give the rest. By default
  // half if there are labels, and otherwise all.
  std::optional<double> distillation;
  double temperature = 2;
  Augmentation augmentation;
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
  // Called before each step, which counts from 1. It may change masks, and nothing else.
  std::function<void(int step, Parameters&)> before_step;
  // Maps each weight and bias, once masked, to what the forward pass reads and the result holds.
  WeightMap map_weights;
  // Follows the loss in the progress bar.
  std::function<std::string(int step)> status;
  // Differs between runs whose hooks differ, so that one never resumes the other.
  std::string identity;
};

// One point of a training curve: the mean loss since the point before.
struct TrainingPoint {
  int32_t step;
  float loss;
  float rate;
};

// Fine-tunes the float32 weights and biases of the student's convolutions and dense layers, in
// place; tensor ids stay. Weights that are zero stay zero, unless a hook changes their mask.
// The teacher has the same inputs and outputs. Fails before the first step if an op has no
// gradient or a sample is bad, and as soon as the loss diverges.
std::vector<TrainingPoint> train(Model& student, const Model& teacher, const Samples& samples,
                                 const TrainingOptions& options, const TrainingHooks& hooks = {});

// Fails as `train` would for ops that have no gradient.
void require_trainable(const Model& student, const Samples& samples);

}  // namespace pare
