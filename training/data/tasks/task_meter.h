#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "training/data/cases.h"
#include "training/data/loss_meter.h"
#include "training/data/tasks/tally.h"

namespace pare {

// What a loss by this metric is measured in.
Measure measure_of(Metric metric);

// A model's score by the user's metric: a share of 1, or decibels.
struct TaskScore {
  Metric metric;
  // Of the output that was scored, or of a detector's first.
  std::string output;
  double value;
  // The reference's own score against the labels. Absent where the reference is the truth.
  std::optional<double> baseline;
};

// Scores a model by the metric that the cases ask for, against their annotations or else against a
// reference. With no such metric it does nothing.
class TaskMeter {
 public:
  // Fails if the metric cannot read the model's outputs. `cases` must outlive this.
  TaskMeter(const Model& model, const Model* reference, const Cases& cases);

  // The outputs' real values for one of the cases, in any order of cases. `expected` is empty
  // without a reference.
  void add(size_t index, const std::vector<Array>& got, const std::vector<Array>& expected);

  // One for each output that the metric speaks for, and in which there was something to score.
  std::vector<TaskScore> scores() const;
  // With this metric's loss for those outputs, unless they are ruined in a way that it may not see.
  std::vector<OutputLoss> applied_to(std::vector<OutputLoss> losses) const;
  // How far each case that was added falls short, in points. Empty if there is no metric.
  std::vector<double> shortfalls() const;

 private:
  struct Part {
    // The outputs that it speaks for.
    std::vector<size_t> outputs;
    std::string name;
    std::unique_ptr<Tally> ours;
    // Null without a reference.
    std::unique_ptr<Tally> theirs;
  };
  double points_between(double ours, double theirs) const;
  std::optional<Estimate> loss_of(const Part& part) const;

  const Cases& cases_;
  std::vector<Part> parts_;
  size_t count_ = 0;
};

// The class that a case's first output should have: its label or, if the cases ask for top-1 and
// have none, the reference's choice.
std::optional<int32_t> class_to_keep(const Cases& cases, size_t index, const Subgraph& reference,
                                     const std::vector<Array>& expected);

}  // namespace pare
