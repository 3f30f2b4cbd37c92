#pragma once

#include <string>
#include <vector>

#include "runtime/base/stopwatch.h"
#include "training/trainer.h"

namespace pare {

// All that a run has worked out so far, apart from its parameters.
struct TrainingProgress {
  int32_t step = 0;
  double first_loss = 0;
  double loss_since_point = 0;
  std::vector<TrainingPoint> curve;
};

// Where an interrupted run goes on from. With an empty path it does nothing.
class ResumeFile {
 public:
  // `run` stands for everything that the result depends on.
  ResumeFile(std::string path, uint64_t run) : path_(std::move(path)), run_(run) {}

  // Leaves both as they are if there is no file, and warns if it is damaged or from another run.
  void load(TrainingProgress& progress, Parameters& parameters) const;
  // Saves often enough to lose little, and seldom enough to cost about 1% of the time.
  void save_if_due(TrainingProgress& progress, Parameters& parameters);
  void remove() const;

 private:
  std::string path_;
  uint64_t run_;
  Stopwatch watch_;
  double due_at_ = 500;
};

}  // namespace pare
