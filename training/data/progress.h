#pragma once

#include <cstdint>
#include <string>

#include "runtime/base/stopwatch.h"
#include "training/data/deadline.h"

namespace pare {

// A bar with the time left, on standard error. It clears itself. Where that is no terminal, long
// work logs a plain line now and then, so that nobody takes it for hung.
class Progress {
 public:
  Progress(std::string task, int64_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // `status` follows the bar, such as "loss 0.31".
  void update(int64_t done, const std::string& status = "");

 private:
  void log_if_due(int64_t done, int64_t seconds_left, const std::string& status) const;

  std::string task_;
  int64_t total_;
  bool visible_;
  Stopwatch watch_;
  double drawn_at_ = 0;
};

// While one exists, long work ends at its first report of progress after the deadline, by throwing
// Reached. Work that is not cut short gives what it would give without it.
class TimeLimit {
 public:
  struct Reached {};

  explicit TimeLimit(Deadline deadline);
  TimeLimit(const TimeLimit&) = delete;
  TimeLimit& operator=(const TimeLimit&) = delete;
  ~TimeLimit();
};

}  // namespace pare
