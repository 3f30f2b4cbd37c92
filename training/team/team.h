#pragma once

#include <span>
#include <vector>

namespace pare {

struct TeamCalls;

// The processes that `mpirun` started to train one model, each on its part of every batch. Without
// `mpirun` it is this process alone. Rank 0 leads: it decides, saves progress and writes the
// result.
class Team {
 public:
  // Ends a follower's command, whose work is done.
  struct Dismissed {};

  // Waits for the others. A process joins only once; after that it is alone.
  static Team join();
  // Whether `mpirun` started this process with others.
  static bool is_launched();
  // Whether this process was started as one of the others, which say and write nothing.
  static bool was_started_to_follow();

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool leads() const { return rank_ == 0; }

  // All ranks must make the same calls. Each gets the sums of all ranks' values.
  void sum(const std::vector<std::span<float>>& parts);
  // Each gets the leader's bytes.
  void follow_leader(std::span<std::byte> bytes) const;
  template <typename T>
  T leaders(T value) const {
    follow_leader(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  // Throws Dismissed in all ranks but the leader.
  void disband() const;

 private:
  const TeamCalls* calls_ = nullptr;
  int rank_ = 0;
  int size_ = 1;
  std::vector<float> bucket_;
};

}  // namespace pare
