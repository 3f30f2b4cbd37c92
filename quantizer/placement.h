#pragma once

#include "quantizer/options.h"

namespace pare {

// Reasons for which a node stays in float.
inline constexpr const char* kSkipped = "it matches --skip";
inline constexpr const char* kOverBudget = "it is needed to meet --max-drop";

// A node that does not run in the scheme's own type.
struct TypeFallback {
  std::string node;
  std::string op;
  DataType type;
  std::string reason;
};

// The type that each node of the main graph computes in.
struct NodeTypes {
  // float32 also for nodes that have no float operands and stay as they are.
  std::vector<DataType> types;
  std::vector<TypeFallback> exceptions;

  // Fails, listing them all, if nodes have no 8-bit form and float is not allowed.
  static NodeTypes choose(const Subgraph& graph, const QuantizeOptions& options);

  bool is_quantized(NodeId node) const { return is_8bit(types[node]); }
  void keep_float(const Subgraph& graph, NodeId node, const std::string& reason);
  // A node that only moves values from a float node to float nodes has no reason to round them.
  void spread_float(const Subgraph& graph);
};

bool is_skipped(const Subgraph& graph, const Node& node, const QuantizeOptions& options);
// Fails for a pattern that matches no node, which is most likely mistyped.
void require_skips_match(const Model& model, const QuantizeOptions& options);

}  // namespace pare
