#include "training/data/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "runtime/base/log.h"

namespace pare {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

// It changes only while no other thread runs.
Deadline& time_limit() {
  static Deadline deadline;
  return deadline;
}

}  // namespace

TimeLimit::TimeLimit(Deadline deadline) { time_limit() = deadline; }

TimeLimit::~TimeLimit() { time_limit() = {}; }

Progress::Progress(std::string task, int64_t total)
    : task_(std::move(task)), total_(total), visible_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (drawn_at_ > 0) fmt::print(stderr, "{}", kClearLine);
}

// The silence is timed across tasks, since many short ones make a long wait too.
void Progress::log_if_due(int64_t done, int64_t seconds_left, const std::string& status) const {
  constexpr double kFirstMilliseconds = 15'000;
  constexpr double kMostMilliseconds = 60'000;
  static std::mutex mutex;
  static Stopwatch silence;
  static double pause = kFirstMilliseconds;
  const std::scoped_lock lock(mutex);
  if (silence.milliseconds() < pause) return;
  silence = {};
  pause = std::min(2 * pause, kMostMilliseconds);
  log_info("{}: {} of {}, {}:{:02} left{}{}", task_, done, total_, seconds_left / 60,
           seconds_left % 60, status.empty() ? "" : ", ", status);
}

void Progress::update(int64_t done, const std::string& status) {
  constexpr double kRedrawMilliseconds = 100;
  constexpr int kWidth = 20;
  if (time_limit().has_passed()) throw TimeLimit::Reached();
  if (done <= 0) return;
  const double now = watch_.milliseconds();
  const double share = std::min(static_cast<double>(done) / static_cast<double>(total_), 1.0);
  const auto seconds_left = static_cast<int64_t>(now / 1000 * (1 - share) / share);
  if (!visible_) return log_if_due(done, seconds_left, status);
  if (now - drawn_at_ < kRedrawMilliseconds) return;
  drawn_at_ = now;
  fmt::print(stderr, "{}{} [{:{}}] {}/{}, {}:{:02} left  {}", kClearLine, task_,
             std::string(static_cast<size_t>(share * kWidth), '#'), kWidth, done, total_,
             seconds_left / 60, seconds_left % 60, status);
}

}  // namespace pare
