#pragma once

#include <algorithm>
#include <chrono>
#include <limits>

namespace pare {

// The moment by which some work should be done. By default there is none.
class Deadline {
 public:
  Deadline() = default;
  static Deadline in_seconds(double seconds) { return Deadline(now() + seconds); }

  bool is_set() const { return end_ < kNever; }
  // Infinite if none is set, and zero once it has passed.
  double seconds_left() const { return std::max(end_ - now(), 0.0); }
  bool has_passed() const { return seconds_left() == 0; }

  // For a part of the work that may take this share of the time that is left.
  Deadline share(double share) const {
    return is_set() ? in_seconds(share * seconds_left()) : *this;
  }
  // Leaves time for what must follow.
  Deadline earlier_by(double seconds) const { return Deadline(end_ - seconds); }
  // For work that needs its time even if the work before it ran late.
  Deadline leaving_at_least(double seconds) const {
    return Deadline(std::max(end_, now() + seconds));
  }

 private:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  explicit Deadline(double end) : end_(end) {}
  static double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
  }

  double end_ = kNever;
};

}  // namespace pare
