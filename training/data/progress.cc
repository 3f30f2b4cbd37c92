#include "training/data/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace pare {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

}  // namespace

Progress::Progress(std::string task, int64_t total)
    : task_(std::move(task)), total_(total), visible_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (drawn_at_ > 0) fmt::print(stderr, "{}", kClearLine);
}

void Progress::update(int64_t done, const std::string& status) {
  constexpr double kRedrawMilliseconds = 100;
  constexpr int kWidth = 20;
  const double now = watch_.milliseconds();
  if (!visible_ || done <= 0 || now - drawn_at_ < kRedrawMilliseconds) return;
  drawn_at_ = now;
  const double share = std::min(static_cast<double>(done) / static_cast<double>(total_), 1.0);
  const auto seconds_left = static_cast<int64_t>(now / 1000 * (1 - share) / share);
  fmt::print(stderr, "{}{} [{:{}}] {}/{}, {}:{:02} left  {}", kClearLine, task_,
             std::string(static_cast<size_t>(share * kWidth), '#'), kWidth, done, total_,
             seconds_left / 60, seconds_left % 60, status);
}

}  // namespace pare
