#pragma once

#include <optional>

namespace pare {

enum class ScheduleKind { kPolynomial, kConstant };

// What is not given follows from the number of steps.
struct ScheduleOptions {
  ScheduleKind kind = ScheduleKind::kPolynomial;
  double initial = 0;
  int begin = 0;
  std::optional<int> end;
  std::optional<int> frequency;
  double power = 3;
};

// TF-MOT's ConstantSparsity and PolynomialDecay, with one more update at the end step, so that it
// always ends on the target. Steps count from 1.
class Schedule {
 public:
  // Fails for steps that lie outside the run.
  Schedule(const ScheduleOptions& options, double target, int steps);

  bool updates_at(int step) const;
  // The sparsity that the last update, up to and including `step`, has set.
  double sparsity_at(int step) const;

 private:
  // 0 if there has been none.
  int last_update(int step) const;

  double initial_;
  double target_;
  double power_;
  int begin_;
  int end_;
  int frequency_;
};

}  // namespace pare
