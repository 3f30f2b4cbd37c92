#pragma once

#include <optional>
#include <string>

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
  // Whether the user has set any of these.
  bool is_given = false;
};

// TF-MOT's ConstantSparsity and PolynomialDecay, with one more update at the end step, so that it
// always ends on the target. Steps count from 1.
class Schedule {
 public:
  // `present` is the sparsity before the first update. Fails for steps that lie outside the run.
  Schedule(const ScheduleOptions& options, double target, int steps, double present = 0);

  // Whether there is an update after `previous`, up to and including `step`.
  bool updates_between(int previous, int step) const { return last_update(step) > previous; }
  // The step of the last one.
  int end() const { return end_; }
  // The sparsity that the last update, up to and including `step`, has set.
  double sparsity_at(int step) const;
  // The same as a share of the way from the present sparsity to the target.
  double progress_at(int step) const;
  std::string to_string() const;

 private:
  // 0 if there has been none.
  int last_update(int step) const;

  double present_;
  double initial_;
  double target_;
  double power_;
  int begin_;
  int end_;
  int frequency_;
};

}  // namespace pare
