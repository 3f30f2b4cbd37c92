#pragma once

#include <set>

#include "graph/rewrite.h"
#include "runtime/interpreter/delegate.h"

// A target is a place where a file is to run, as `--target` names it. Each is one function that
// fills in a Target, and one row in target.cc. The commands know targets only through this header.
namespace pare {

struct JudgedNode {
  const Subgraph& graph;
  NodeId id;
  // The graph as Pare's interpreter plans it. Null if Pare cannot run this node.
  const GraphView* planned;
};

// What may go wrong with a node that a delegate takes.
struct Caution {
  std::string text;
  bool changes_results = false;
  // Whether another form of the node is worth having, though the results may be right without.
  bool is_worth_mending = false;
};

// For a delegate, which runs the nodes that it takes on a device and leaves the rest to the CPU.
struct DelegateRules {
  // As reports word them, such as "Hexagon" and "DSP".
  std::string_view family;
  std::string_view device;
  // The rule that the node breaks, if any.
  Refusal (*refusal_for)(const JudgedNode& node);
  // May be null.
  std::vector<Caution> (*cautions_for)(const Subgraph& graph, const Node& node) = nullptr;
  // Whether nodes that depend only on constants are worked out once, as the model loads.
  bool folds_constants = false;
  // It keeps only its largest partitions, and none that are very small.
  size_t most_partitions = std::numeric_limits<size_t>::max();
  size_t fewest_nodes = 1;
  // Whether it takes nodes that keep state in an operand, as a fused LSTM does.
  bool keeps_state = false;
  // For a runtime of its own, with no CPU beside it. It runs loops and branches too, and takes the
  // shapes in the file on trust.
  bool stands_alone = false;
};

// For a target that is to take a file whole. A rewrite sees only nodes of fixed shapes that the
// target objects to, and what it adds is judged in turn.
struct TailoringRules {
  // For nodes that are not quantized. These are tried first.
  std::vector<Rewrite> float_forms;
  // For nodes of any type. A new quantized tensor gets the grid of its neighbour across a move.
  std::vector<Rewrite> forms;
  // Whether it computes quantized nodes in float anyway, so that a float node costs nothing.
  bool computes_in_float = false;
};

// Memory that a program must set aside, in bytes.
struct Arena {
  // What stays in use once the model has loaded.
  size_t used;
  // The same, or what loading takes if that is more.
  size_t needed;
};

// What `quantize` does for a target.
struct QuantizingRules {
  // Without `--type`.
  DataType usual_type = DataType::kInt8;
  // All that it runs, as `--type` names them.
  std::vector<std::string> types = {"uint8", "int8"};
  // Forms that the target takes, for a float model's nodes.
  std::vector<Rewrite> rewrites;
  bool per_channel_dense = true;
  // No per-channel scale may be below this share of its layer's largest.
  float least_scale_share = 0;
  bool takes_sparse_weights = true;

  // Applies the rewrites to the main graph. Tensor ids change.
  void rewrite(Model& model) const;
};

struct BrokenRule {
  // kAbsent for a rule about the whole model.
  NodeId node;
  // A fixed name, such as "padding".
  std::string rule;
  std::string reason;

  // The reason, after the node if there is one.
  std::string describe(const Subgraph& graph) const;
};

struct SparseVerdict {
  // All that keeps a region dense, or makes it go wrong.
  std::vector<BrokenRule> broken;
  // The layers that run sparse. Empty if the graph is faulty.
  std::vector<NodeId> sparse_layers;
  // Whether stock would fail to load the graph, or give wrong results.
  bool is_faulty = false;
};

struct SparsePreparation {
  // The layers that the sparse kernels speed up, in the rewritten graph.
  std::vector<NodeId> layers;
  // One line for each change to the graph.
  std::vector<std::string> changes;
};

// A pattern of zeros: in each tile of so many output and input channels, all outputs keep equally
// many weights, a multiple of `step`. Which ones they keep is free.
struct BalancedTiles {
  int32_t outputs;
  int32_t inputs;
  int32_t step;
};

// For a runtime whose sparse kernels take only some graphs. `prune` aims at those.
struct SparseKernelRules {
  SparseVerdict (*judge)(const Subgraph& graph);
  // Gives nodes the forms that the kernels need. The model computes what it did, unless
  // `may_move_windows` and there is no other way. Tensors keep their names, but ids change. Fails
  // with the broken rules if no part of the graph can qualify.
  SparsePreparation (*prepare)(Model& model, bool may_move_windows);
  // As warnings word it.
  std::string_view runner = "stock LiteRT";
  // Absent if any zeros will do.
  std::optional<BalancedTiles> tiles = std::nullopt;
};

// `inspect` reports on `delegate` or, without one, on `sparse_kernels`.
struct Target {
  std::string name;
  std::optional<DelegateRules> delegate;
  std::optional<QuantizingRules> quantizing;
  std::optional<SparseKernelRules> sparse_kernels;
  // Needs `delegate`.
  std::optional<TailoringRules> tailoring;
  // May be null. It gives nothing if the memory of some op is not known.
  std::optional<Arena> (*arena_for)(const Model& model) = nullptr;
};

const std::vector<Target>& all_targets();
// Fails, listing the names, if there is none.
const Target& target_named(const std::string& name);

// The names of the targets that have a part, such as &Target::quantizing.
template <typename Part>
std::vector<std::string> targets_with(std::optional<Part> Target::*part) {
  std::vector<std::string> names;
  for (const Target& target : all_targets()) {
    if (target.*part) names.push_back(target.name);
  }
  return names;
}
std::vector<std::string> target_names();

// What a delegate would take of a graph. Working that out needs no device and no emulator.
struct Delegation {
  struct Remark {
    NodeId node;
    std::string text;
    // For a node that breaks no rule, but whose partition is not kept.
    bool is_left_over = false;
  };

  std::vector<std::vector<NodeId>> partitions;
  // With the rule that each breaks.
  std::vector<Remark> refused;
  std::vector<Remark> cautions;
  bool changes_results = false;
  // Those of `cautions` that change results, and the nodes of those that are worth mending.
  std::vector<Remark> faults;
  std::vector<NodeId> worth_mending;

  static Delegation of(const Subgraph& graph, const DelegateRules& rules);
  // For the main graph. A node is also refused for what is refused in the subgraphs that it runs.
  static Delegation of(const Model& model, const DelegateRules& rules);

  // Whether the delegate takes it whole, and also computes what the CPU does.
  bool qualifies() const { return refused.empty() && !changes_results; }
  std::set<NodeId> taken() const;
};

struct Tailoring {
  // One line for each op whose nodes were rewritten.
  std::vector<std::string> changes;
  // What the file's user must know: inputs of a fixed size, narrower outputs, nodes in float.
  std::vector<std::string> warnings;
};

// Rewrites every subgraph so that the target takes it whole and computes it rightly. Weights end up
// dense. With `allows_float`, a quantized node may run in float. Fails, naming the nodes, where no
// rewrite helps. Does nothing for a target without `tailoring`.
Tailoring tailor_to_target(Model& model, const Target& target, bool allows_float = true);
// The part of that which is better done while the model is in float, so that the new tensors are
// calibrated too. It fails for a model that cannot be tailored.
Tailoring tailor_before_quantizing(Model& model, const Target& target);

}  // namespace pare
