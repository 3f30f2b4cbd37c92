#pragma once

#include <set>

#include "quantizer/options.h"

namespace pare {

// Reasons for which a node does not get what the scheme asks for.
inline constexpr const char* kSkipped = "it matches --skip";
inline constexpr const char* kOverBudget = "it is needed to meet --max-drop";

// A node that does not run in the scheme's own type.
struct TypeFallback {
  std::string node;
  std::string op;
  DataType type;
  std::string reason;
};

// What is decided for one node.
struct Placed {
  // Float also for nodes that have no float operands and stay as they are.
  NodeRecipe recipe;
  // Why that is not what the scheme asks for. Empty if it is.
  std::string reason;
  // Whether --node or --skip chose it, so that nothing else may change its activations.
  bool is_given = false;
  // For a layer: its weights take few values, from clustering or training, and must go on doing so.
  bool has_levels = false;
  // For a layer: its weights are constant, and nothing else reads them.
  bool owns_weights = false;

  // Whether calibration may change its weights.
  bool is_adjustable() const { return owns_weights && !has_levels; }
};

// The recipe of each node of the main graph, and of the other subgraphs.
struct NodeRecipes {
  std::vector<Placed> nodes;
  // For each subgraph after the first. Their activations are float.
  std::vector<std::vector<Placed>> bodies;
  // Inputs and outputs that 8 bits would ruin. They stay float unless the options give their type.
  std::set<TensorId> float_ends;

  // Fails, listing them all, if nodes have no integer form and float is not allowed.
  static NodeRecipes choose(const Model& model, const QuantizeOptions& options);

  DataType type_of(NodeId node) const { return nodes[node].recipe.activations; }
  // Whether its activations are integers.
  bool is_quantized(NodeId node) const { return nodes[node].recipe.is_integer(); }
  void keep_float(NodeId node, const std::string& reason, int bits = NodeRecipe::kFloatBits);
  // A node that only moves values from a float node to float nodes has no reason to round them.
  void spread_float(const Subgraph& graph);
  // The nodes of the main graph that have a reason.
  std::vector<TypeFallback> exceptions(const Subgraph& graph) const;
};

// What the options ask for, whether or not the node can have it.
Placed asked_for(const std::string& name, const QuantizeOptions& options);

// Fails for a pattern that matches no node, which is most likely mistyped.
void require_patterns_match(const Model& model, const QuantizeOptions& options);

}  // namespace pare
