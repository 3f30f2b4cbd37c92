#pragma once

#include <cmath>

#include "runtime/base/stopwatch.h"
#include "training/resume_file.h"
#include "training/trainer.h"

namespace pare {

// All that a run has worked out so far, apart from its parameters.
struct TrainingProgress {
  // The place in the schedules, which a deadline may put ahead of the steps that were taken.
  int32_t step = 0;
  int32_t steps_taken = 0;
  double first_loss = 0;
  double loss_since_point = 0;
  int32_t steps_since_point = 0;
  // The step that did best on the validation samples, and its values, if there are such samples.
  int32_t best_step = 0;
  double best_loss = INFINITY;
  std::vector<float> best;
  std::vector<TrainingPoint> curve;
};

// All that another process needs to go on from here. The curve, whose length varies, comes last.
std::vector<std::span<std::byte>> state_of(TrainingProgress& progress, Parameters& parameters);

// Keeps that state in a resume file, which must be claimed.
class SavedTraining {
 public:
  // All three must outlive this.
  SavedTraining(const ResumeFile& file, TrainingProgress& progress, Parameters& parameters)
      : file_(file), progress_(progress), parameters_(parameters) {}

  // Leaves the state as it is if the file has none.
  void load() const;
  void save() const;
  // Saves often enough to lose little, and seldom enough to cost about 1% of the time.
  void save_if_due();

 private:
  const ResumeFile& file_;
  TrainingProgress& progress_;
  Parameters& parameters_;
  Stopwatch watch_;
  double due_at_ = 500;
};

}  // namespace pare
