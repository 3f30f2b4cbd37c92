#include "pruning/schedule.h"

#include <algorithm>
#include <cmath>

#include "runtime/base/error.h"

namespace pare {
namespace {

// The rest of the run lets the weights settle on the final mask.
constexpr double kPruningShare = 0.6;
constexpr int kUpdates = 50;
constexpr int kLongestInterval = 100;

}  // namespace

Schedule::Schedule(const ScheduleOptions& options, double target, int steps, double present)
    : present_(std::min(present, target)),
      initial_(options.kind == ScheduleKind::kConstant
                   ? target
                   : std::clamp(options.initial, present_, target)),
      target_(target),
      power_(options.power),
      begin_(options.begin),
      end_(std::max(
          options.end.value_or(begin_ + static_cast<int>(kPruningShare * (steps - begin_))), 1)),
      frequency_(
          options.frequency.value_or(std::clamp((end_ - begin_) / kUpdates, 1, kLongestInterval))) {
  require(begin_ >= 0 && begin_ <= end_ && end_ <= steps && frequency_ > 0,
          "pruning from step {} to step {} does not fit a run of {} steps. Change --begin-step, "
          "--end-step or --steps",
          begin_, end_, steps);
}

int Schedule::last_update(int step) const {
  if (step >= end_) return end_;
  return step < begin_ ? 0 : step - (step - begin_) % frequency_;
}

double Schedule::sparsity_at(int step) const {
  const int update = last_update(step);
  if (update == 0) return present_;
  if (update == end_) return target_;
  const double left = static_cast<double>(end_ - update) / (end_ - begin_);
  return target_ + (initial_ - target_) * std::pow(left, power_);
}

double Schedule::progress_at(int step) const {
  return target_ > present_ ? (sparsity_at(step) - present_) / (target_ - present_) : 1;
}

std::string Schedule::to_string() const {
  return fmt::format("from {} at step {} to {} at step {}, every {} steps, by the power {}",
                     initial_, begin_, target_, end_, frequency_, power_);
}

}  // namespace pare
