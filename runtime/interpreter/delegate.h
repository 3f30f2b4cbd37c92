#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/interpreter/weight_cache.h"
#include "runtime/ops/constant_value.h"
#include "runtime/ops/op.h"

// How a backend takes over parts of a graph. What no delegate takes runs on the reference kernels.
namespace pare {

// A subgraph whose shapes have been inferred for the current inputs.
class GraphView {
 public:
  virtual ~GraphView() = default;
  virtual const Subgraph& subgraph() const = 0;
  // The node's operands, checked by `infer`. Operands that `infer` reads have their data.
  virtual const OpContext& context(NodeId node) const = 0;
  virtual const Value& value(TensorId tensor) const = 0;
  // Whether the values are known before a run. Then `constant` gives them, dense and unpacked; that
  // is done anew on each call, so that a delegate's packed copy is the only one that stays.
  virtual bool is_constant(TensorId tensor) const = 0;
  virtual Array constant(TensorId tensor) const = 0;
  // It outlasts a resize of the inputs, unless a constant of the node was computed from shapes.
  virtual WeightCache& cache_for(NodeId node) const = 0;
};

// Nodes that run as one step, in an order in which they can run.
struct Partition {
  std::vector<NodeId> nodes;
  // Tensors from outside, constants aside, and tensors that are needed outside. Only these have
  // memory: their `data` is set before `compile`, stays put, and has slack on both sides to read.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
};

// Where and how one node runs.
struct NodeReport {
  NodeId node = kAbsent;
  int32_t subgraph = 0;
  std::string backend;
  std::string kernel;
  // Why each backend that was asked before this one refused, as "backend: reason".
  std::vector<std::string> refusals;
  // Nodes with the same number run as one step.
  int step = 0;
  // Filled by a profiled run.
  double milliseconds = 0;
  // Also from a profiled run, such as an emulator's "packets".
  std::map<std::string, int64_t> counters;
  // For a layer with weights: what kept it from a sparse kernel.
  std::string why_dense;
  // From a profiled run of a loop or a branch: the nodes that it ran, at any depth. Their time is
  // not in its own.
  std::vector<NodeReport> called;
};

class CompiledPartition {
 public:
  virtual ~CompiledPartition() = default;
  virtual void run() = 0;
  // `reports` match the partition's nodes. Names their kernels.
  virtual void describe(std::span<NodeReport> /*reports*/) const {}
  // Runs once and times the nodes. By default the first node is charged for the whole partition.
  virtual void profile(std::span<NodeReport> reports);
  // Memory of its own for the tensors between its nodes, where that is known.
  virtual size_t arena_bytes() const { return 0; }
};

// Why a backend cannot run a node, or nothing if it can.
using Refusal = std::optional<std::string>;

// Nodes that a backend runs only as a whole. Only the last one's result is needed outside.
using Fusion = std::vector<NodeId>;

class Delegate {
 public:
  virtual ~Delegate() = default;
  // As `--backend` spells it.
  virtual std::string name() const = 0;
  // What the nodes really run on, where the name leaves that open.
  virtual std::string device() const { return ""; }
  // If so, times say nothing about the real device.
  virtual bool is_emulated() const { return false; }
  // One answer per candidate. Candidates have static shapes, and no earlier delegate took them.
  virtual std::vector<Refusal> judge(const GraphView& graph,
                                     std::span<const NodeId> candidates) = 0;
  // Among the nodes that it took. No partition cuts through one.
  virtual std::vector<Fusion> fusions(const GraphView& /*graph*/,
                                      std::span<const NodeId> /*taken*/) {
    return {};
  }
  // `graph` outlives the result, and so does this delegate.
  virtual std::unique_ptr<CompiledPartition> compile(const GraphView& graph,
                                                     const Partition& partition) = 0;
};

}  // namespace pare
