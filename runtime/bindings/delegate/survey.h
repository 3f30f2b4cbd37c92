#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/bindings/delegate/stock_graph.h"
#include "runtime/interpreter/inferred_graph.h"
#include "runtime/ops/resources.h"

namespace pare::plugin {

// Some of a graph's nodes, as a model of their own.
struct Part {
  Model model;
  // The number in the whole graph of each of its tensors and nodes.
  std::vector<TensorId> tensors;
  std::vector<NodeId> nodes;

  const Subgraph& graph() const { return model.main(); }
};

// A part with its shapes inferred, for the shapes that its inputs declare.
class InferredPart {
 public:
  explicit InferredPart(Part part);

  const Part& part() const { return part_; }
  const InferredGraph& graph() const { return *graph_; }

 private:
  Part part_;
  Resources resources_;
  std::vector<OpDef> no_custom_ops_;
  std::optional<InferredGraph> graph_;
};

// Which nodes of one of stock's graphs Pare could run, and when.
class Survey {
 public:
  explicit Survey(stock::Graph graph);

  const Subgraph& graph() const { return graph_; }
  const std::vector<NodeId>& readers(TensorId id) const { return consumers_[id]; }
  bool is_output(TensorId id) const;

  // Its results follow from constants and shapes alone.
  bool runs_at_load(NodeId id) const { return timings_[id] == Timing::kAtLoad; }
  bool runs_each_time(NodeId id) const { return timings_[id] == Timing::kStatic; }

  // `nodes`, and all that runs at load for them. So a part has its weights and works out its own
  // shapes, wherever stock draws the line between two parts. Its inputs are the tensors that none
  // of these writes, and its outputs those that `nodes` give to others.
  Part part_of(std::span<const NodeId> nodes) const;

 private:
  void choose_trial_sizes();
  std::optional<Timing> try_node(NodeId id);

  Subgraph graph_;
  std::vector<NodeId> producers_;
  std::vector<std::vector<NodeId>> consumers_;
  // Nothing for a node that Pare cannot run.
  std::vector<std::optional<Timing>> timings_;
};

}  // namespace pare::plugin
