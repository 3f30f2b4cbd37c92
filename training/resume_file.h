#pragma once

#include <set>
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
//
// The latest run's progress is at the path. That of every other run, such as an earlier trial of a
// search, waits at the path followed by that run's fingerprint.
class ResumeFile {
 public:
  // `run` stands for everything that the result depends on.
  ResumeFile(std::string path, uint64_t run) : path_(std::move(path)), run_(run) {}

  // Sets aside whatever else is at the path, and brings this run's progress back there. It warns,
  // unless this run has progress of its own or the other is among the `expected` runs.
  void claim(const std::set<uint64_t>& expected) const;
  // After `claim`. Leaves both as they are if there is no progress.
  void load(TrainingProgress& progress, Parameters& parameters) const;
  // A failure to save does not end the run: it warns, and is tried again.
  void save(TrainingProgress& progress, Parameters& parameters) const;
  // Saves often enough to lose little, and seldom enough to cost about 1% of the time.
  void save_if_due(TrainingProgress& progress, Parameters& parameters);
  // Removes this run's progress, wherever it is.
  void remove() const;

 private:
  std::string waiting_path(uint64_t run) const;
  void set_aside_if_damaged(const std::string& path) const;

  std::string path_;
  uint64_t run_;
  Stopwatch watch_;
  double due_at_ = 500;
};

}  // namespace pare
