#pragma once

#include <deque>
#include <map>
#include <vector>

#include "runtime/interpreter/delegate.h"

namespace pare::xnnpack {

// Whether none is NaN or infinite.
bool are_finite(const float* values, int64_t count);

// XNNPACK clamps each result in a way that turns NaN into the lower bound, where stock LiteRT
// passes it on. So the floats at a partition's edges are looked over on each run, and so are the
// results of the ops that make NaN from ordinary values. A run that meets NaN or an infinity is
// done on the reference kernels instead.
class NonFiniteGuard {
 public:
  // Fails for a node that would hide NaN from the guard, or set it off on every run.
  static void require_guardable(const GraphView& graph, NodeId node);

  NonFiniteGuard(const GraphView& graph, const Partition& partition);

  // With the inner tensors that are looked over as further outputs.
  const Partition& partition() const { return partition_; }
  // For that partition's inputs and outputs.
  std::byte* memory(TensorId tensor) { return value(tensor).data; }

  bool are_inputs_finite() const { return all_finite(inputs_); }
  bool are_results_finite() const { return all_finite(results_); }
  // The first call prepares the kernels, and allocates the inner tensors.
  void run_on_reference_kernels();

 private:
  static bool all_finite(const std::vector<const Value*>& values);
  // The graph's, but always with memory, and dense if it is a constant.
  Value& value(TensorId tensor);

  const GraphView& graph_;
  Partition partition_;
  std::map<TensorId, Value> values_;
  std::vector<Buffer> constants_;
  std::vector<const Value*> inputs_;
  std::vector<const Value*> results_;
  std::deque<OpContext> contexts_;
  std::vector<Kernel> kernels_;
};

}  // namespace pare::xnnpack
