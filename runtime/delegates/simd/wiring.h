#pragma once

#include "runtime/interpreter/delegate.h"

namespace pare::simd {

// Who reads and writes a graph's tensors.
class Wiring {
 public:
  explicit Wiring(const GraphView& view);

  const GraphView& graph;
  const std::vector<NodeId> producers;
  const std::vector<std::vector<NodeId>> consumers;

  bool is_output(TensorId tensor) const { return is_output_[tensor]; }
  // Whether one node alone needs the tensor, and reads it once.
  bool is_private(TensorId tensor) const {
    return consumers[tensor].size() == 1 && !is_output(tensor);
  }
  // The node that computes a tensor on each run, if it has no fused activation. Otherwise null.
  const Node* plain_producer(TensorId tensor) const;
  // The value of a float constant of one element.
  std::optional<float> scalar(TensorId tensor) const;
  // How many samples a tensor holds. As a rule that is its first size, but a matrix that a model
  // has made of all its tokens has the samples that those came from.
  int32_t batch_of(TensorId tensor) const { return batches_[tensor]; }

  // Splits nodes into groups that pass tensors to each other. Each keeps the order given.
  std::vector<std::vector<NodeId>> regions_of(std::span<const NodeId> nodes) const;

 private:
  std::vector<bool> is_output_;
  std::vector<int32_t> batches_;
};

}  // namespace pare::simd
