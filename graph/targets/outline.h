#pragma once

#include "graph/bodies.h"
#include "runtime/interpreter/inferred_graph.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/resources.h"
#include "runtime/ops/traits.h"

namespace pare {

// The subgraphs that a node runs: its bodies, or the one that gives variables their first values.
inline std::vector<int32_t> callees_of(const Node& node) {
  if (node.op == Op::CALL_ONCE) return {node.options.as<fb::CallOnceOptions>().callee()};
  return bodies_of(node);
}

// Nothing is run here, so an op that Pare lacks, or one that calls subgraphs, need not be an error.
// In a copy of the graph these become one custom op, whose outputs are as the file declares them.
class Outline {
 public:
  explicit Outline(Subgraph graph) : graph_(std::move(graph)) {
    for (Node& node : graph_.nodes) {
      const bool calls =
          node.op == Op::WHILE || node.op == Op::IF || node.op == Op::STABLEHLO_COMPOSITE;
      if (find_op(node) && !calls && !is_resource_op(node.op)) continue;
      node.op = Op::CUSTOM;
      node.custom_name = kName;
      // Inference refuses these for a custom op.
      std::erase_if(node.inputs, [&](TensorId id) {
        return id != kAbsent && size_of(graph_.tensors[id].type) == 0;
      });
    }
  }

  InferredGraph infer() { return {graph_, {}, ops_, nullptr, resources_}; }
  bool is_opaque(NodeId node) const { return graph_.nodes[node].custom_name == kName; }

 private:
  static constexpr std::string_view kName = "PareOpaque";

  void declare_outputs(const OpContext& context) const {
    for (size_t i = 0; i < context.outputs.size(); ++i)
      context.out(i).shape = graph_.tensors[context.node->outputs[i]].shape;
  }

  Subgraph graph_;
  Resources resources_;
  std::vector<OpDef> ops_ = {
      {Op::CUSTOM, std::bind_front(&Outline::declare_outputs, this), nullptr, 0, kName}};
};

}  // namespace pare
