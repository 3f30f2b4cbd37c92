#pragma once

#include <optional>

#include "runtime/api/backends.h"
#include "training/data/tasks/task_meter.h"

// How well a model does, against labels and against another model.
namespace pare {

// The size of the first output's last axis, if that output is a row of class scores per sample.
std::optional<int> class_count(const Subgraph& graph);

// Sums of squares that compare values with what they should be.
struct ErrorEnergy {
  double signal = 0;
  double noise = 0;

  void add(std::span<const float> values, std::span<const float> expected);
  ErrorEnergy& operator+=(const ErrorEnergy& other);
  // The root of noise over signal.
  double relative() const;
};

// Shares of 1. Each is there only if it could be measured.
struct Scores {
  size_t samples = 0;
  // These need labels.
  std::optional<double> top1;
  std::optional<double> reference_top1;
  // How often both models choose the same class in their first output, per pixel or box if it has
  // those. Absent if that output holds no classes.
  std::optional<double> agreement;
  // The root of the squared difference over the reference's square, averaged over the outputs.
  std::optional<double> relative_error;
  // Against the reference, for each output that had something to compare.
  std::vector<OutputLoss> losses;
  // By the metric that the samples ask for, unless that is top-1.
  std::optional<Metric> metric;
  std::vector<TaskScore> task_scores;
  // For each sample, how badly it did. Only the order means something.
  std::vector<double> shortfalls;

  // Over the outputs that the metric speaks for, if there was something to score.
  std::optional<TaskScore> task_score() const;
  // What `--max-drop` bounds: the loss of the worst output.
  double points_lost() const;
};

// `backend.threads` samples run at a time.
Scores evaluate(const Model& model, const Samples& samples, const BackendChoice& backend);
// Also compares with `reference`, which gets `reference_samples` if its preprocessing differs.
Scores evaluate(const Model& model, const Model& reference, const Samples& samples,
                const BackendChoice& backend, const Samples* reference_samples = nullptr);

// The same on any cases. Unless `judges_by_labels`, labels give top-1 scores but not the loss.
Scores evaluate(const Model& model, const Model& reference, const Cases& cases,
                const BackendChoice& backend, bool judges_by_labels = true);

}  // namespace pare
