#pragma once

#include <map>

#include "training/data/samples.h"

namespace pare {

// The values of some of a graph's activations, as they are stored.
using Activations = std::map<TensorId, Array>;

// The main graph with the shapes that its tensors have for the first sample.
Subgraph sized_for(const Model& model, const Samples& samples);

// The activations that exist before node `position` runs, and that it or a later node reads. After
// the last node, those are the outputs.
std::vector<TensorId> live_tensors(const Subgraph& graph, NodeId position);

// Runs the main graph's nodes from `begin` up to `end` on each of `count` samples. `take(i)` gives
// a sample's activations at `begin`, and `give(i, ...)` gets those of `wanted`.
void run_nodes(const Model& model, NodeId begin, NodeId end, const std::vector<TensorId>& wanted,
               size_t count, int threads, const std::function<Activations(size_t)>& take,
               const std::function<void(size_t, Activations)>& give);

// Samples on their way through a model, all halted before the same node. Weights of the nodes
// ahead may change between steps.
class Frontier {
 public:
  // `model` must outlive this.
  Frontier(const Model& model, Samples samples, int threads);

  // Moves on to just before node `position`, with the first `count` samples. Samples can join late,
  // once activations have shrunk enough for more of them to fit in memory.
  void advance(NodeId position, size_t count);
  // A live activation or a constant.
  Array stored(size_t sample, TensorId id) const;
  Array real(size_t sample, TensorId id) const;
  const Activations& activations(size_t sample) const { return states_[sample]; }

 private:
  // For each sample, what its run finds in the model's variables.
  std::vector<Activations> variables_read(size_t count) const;

  const Model& model_;
  Samples samples_;
  int threads_;
  NodeId position_ = 0;
  std::vector<Activations> states_;
};

}  // namespace pare
