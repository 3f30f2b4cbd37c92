#pragma once

#include <map>

#include "runtime/delegates/simd/program.h"
#include "runtime/interpreter/thread_pool.h"

namespace pare::simd {

// Runs a program. Layers with large images are chained: they take turns on bands of rows, so that
// what passes between them never leaves the second cache.
class Schedule {
 public:
  // `pool` must outlive this.
  Schedule(Program program, const ThreadPool& pool);

  void run() const;
  // Runs, and adds the time that the first thread spends on each node.
  void profile(std::map<NodeId, double>& milliseconds) const;
  size_t arena_bytes() const { return arena_.size_bytes(); }

 private:
  struct Call {
    const Layer* layer;
    Job job;
    // Rows of the last band that the next layer still needs, and where they lie now.
    Range kept;
    View previous;

    void operator()(int32_t batch_index) const;
  };
  // One list of calls for each thread.
  using Stage = std::vector<std::vector<Call>>;
  class Planner;

  template <typename Invoke>
  void run_stages(Invoke invoke) const;

  Program program_;
  const ThreadPool& pool_;
  std::span<Cell> arena_;
  std::vector<Stage> stages_;
};

}  // namespace pare::simd
