#pragma once

#include <functional>
#include <map>

#include "runtime/ops/constant_value.h"
#include "training/data/samples.h"

namespace pare {

// The values of some of a graph's activations, as they are stored.
using Activations = std::map<TensorId, Array>;

// The main graph with the shapes that its tensors have for these inputs.
Subgraph sized_for(const Model& model, const std::vector<Array>& inputs);

// Runs stretches of a main graph's nodes, each at a cost that does not depend on the rest. The
// model must outlive it. Between runs its nodes may get other constants, and nothing else may
// change.
class Stretches {
 public:
  explicit Stretches(const Model& model);

  // Runs the nodes from `begin` up to `end` on each of `states`, which has the activations that
  // they read. It is left with those that later nodes read, and the graph's outputs.
  void run(NodeId begin, NodeId end, std::span<Activations> states, int threads) const;

  // Whether the tensor is an activation that a node reads, or an output.
  bool waits(TensorId id) const { return is_activation(id) && last_readers_[id] != kAbsent; }
  // For each node, how many values are waiting as it is about to run, at the shapes in `sized`.
  std::vector<int64_t> waiting_values(const Subgraph& sized) const;

 private:
  // Some nodes as a model of their own, and the ids that its inputs and outputs have in the whole.
  struct Part {
    Model model;
    std::vector<TensorId> inputs;
    std::vector<TensorId> outputs;
  };
  bool is_activation(TensorId id) const;
  Part cut(NodeId begin, NodeId end) const;

  const Model& model_;
  Constants constants_;
  std::vector<NodeId> producers_;
  // The last node that reads each tensor. For an output it is the number of nodes.
  std::vector<NodeId> last_readers_;
  // They fill the tables, whichever nodes run.
  std::vector<Node> initializers_;
};

// Samples on their way through a model, all halted before the same node. Weights of the nodes
// ahead may change between steps.
class Frontier {
 public:
  // Gives the model's inputs for a sample, on any thread.
  using Source = std::function<std::vector<Array>(size_t sample)>;
  // `model` must outlive this.
  Frontier(const Model& model, Source source, int threads);
  Frontier(const Model& model, const Samples& samples, int threads);

  // Moves on to just before node `position`, with the first `count` samples. Samples can join late,
  // once activations have shrunk enough for more of them to fit in memory.
  void advance(NodeId position, size_t count);
  // A live activation or a constant.
  Array stored(size_t sample, TensorId id) const;
  Array real(size_t sample, TensorId id) const;
  const Activations& activations(size_t sample) const { return states_[sample]; }
  const Stretches& stretches() const { return stretches_; }

 private:
  // For each sample, what its run finds in the model's variables.
  std::vector<Activations> variables_read(size_t count) const;

  const Model& model_;
  Stretches stretches_;
  Source source_;
  int threads_;
  NodeId position_ = 0;
  std::vector<Activations> states_;
};

}  // namespace pare
