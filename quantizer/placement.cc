#include "quantizer/placement.h"

#include <algorithm>
#include <array>

#include "quantizer/rules.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

bool is_step_function(const Subgraph& graph, const Node& node) {
  constexpr std::array kSteps = {Op::CEIL, Op::FLOOR,     Op::ROUND,
                                 Op::SIGN, Op::FLOOR_DIV, Op::FLOOR_MOD};
  return std::ranges::count(kSteps, node.op) > 0 ||
         (node.op == Op::CAST && !is_float(graph.tensors[node.outputs[0]].type));
}

// A step function turns the least rounding into a whole step: a square that is rounded to zero
// loses its CEIL of 1. So the cheap nodes that serve only such functions stay in float with them.
void keep_float_before_steps(const Subgraph& graph, NodeTypes& nodes) {
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  std::vector<bool> needs_exact_operands(graph.nodes.size());
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    const Node& node = graph.nodes[id];
    if (!nodes.is_quantized(id)) {
      needs_exact_operands[id] = is_step_function(graph, node);
      continue;
    }
    if (LayerSlots::of(node.op) || node.op == Op::BATCH_MATMUL || node.op == Op::FAKE_QUANT)
      continue;
    needs_exact_operands[id] = std::ranges::all_of(node.outputs, [&](TensorId output) {
      return !consumers[output].empty() &&
             std::ranges::all_of(consumers[output],
                                 [&](NodeId reader) { return needs_exact_operands[reader]; });
    });
    if (needs_exact_operands[id]) nodes.keep_float(graph, id, "it feeds a step function");
  }
}

}  // namespace

NodeTypes NodeTypes::choose(const Subgraph& graph, const QuantizeOptions& options) {
  NodeTypes chosen{std::vector(graph.nodes.size(), DataType::kFloat32), {}};
  std::vector<std::string> refused;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (float_tensors(graph, node.inputs).empty() && float_tensors(graph, node.outputs).empty())
      continue;
    if (is_float_by_design(node)) {
      chosen.keep_float(graph, id, "it always gives floats");
    } else if (is_skipped(graph, node, options)) {
      chosen.keep_float(graph, id, kSkipped);
    } else if (const auto obstacle = obstacle_to_quantizing(graph, node)) {
      chosen.keep_float(graph, id, *obstacle);
      refused.push_back(fmt::format("{}: {}", graph.describe(node), *obstacle));
    } else {
      chosen.types[id] = find_rule(node.op)->only.value_or(options.stored_type());
      if (chosen.types[id] == options.stored_type()) continue;
      chosen.exceptions.push_back(
          {graph.name_of(node), op_name(node), chosen.types[id],
           fmt::format("stock LiteRT has no {} form of it", name_of(options.stored_type()))});
    }
  }
  require(
      refused.empty() || options.allow_float,
      "{} node(s) cannot be quantized:\n  {}\nGive --allow-float to leave them in float, or cut "
      "the graph with --input and --output",
      refused.size(), join(refused, "\n  ", 20));
  if (options.allow_float) keep_float_before_steps(graph, chosen);
  chosen.spread_float(graph);
  return chosen;
}

void NodeTypes::keep_float(const Subgraph& graph, NodeId node, const std::string& reason) {
  const std::string name = graph.name_of(graph.nodes[node]);
  types[node] = DataType::kFloat32;
  std::erase_if(exceptions, [&](const TypeFallback& other) { return other.node == name; });
  exceptions.push_back({name, op_name(graph.nodes[node]), DataType::kFloat32, reason});
}

void NodeTypes::spread_float(const Subgraph& graph) {
  // Such nodes turn float from their operands on, and quantized again from their readers back.
  const std::vector<NodeId> producers = graph.producers();
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  std::vector<bool> in_float(types.size());
  const auto is_float_node = [&](NodeId id) { return id != kAbsent && in_float[id]; };
  for (NodeId id = 0; id < std::ssize(types); ++id) {
    const Node& node = graph.nodes[id];
    const std::vector<TensorId> inputs = float_tensors(graph, node.inputs);
    in_float[id] = !is_quantized(id) || (find_rule(node.op)->shares_grid() &&
                                         std::ranges::all_of(inputs, [&](TensorId input) {
                                           return is_float_node(producers[input]);
                                         }));
  }
  for (auto id = static_cast<NodeId>(types.size()); id-- > 0;) {
    if (!is_quantized(id) || !in_float[id]) continue;
    in_float[id] = std::ranges::all_of(
        float_tensors(graph, graph.nodes[id].outputs),
        [&](TensorId output) { return std::ranges::all_of(consumers[output], is_float_node); });
    if (in_float[id]) keep_float(graph, id, "it only moves values between float nodes");
  }
}

bool is_skipped(const Subgraph& graph, const Node& node, const QuantizeOptions& options) {
  return std::ranges::any_of(options.skip, [&](const std::string& pattern) {
    return matches_pattern(graph.name_of(node), pattern);
  });
}

void require_skips_match(const Model& model, const QuantizeOptions& options) {
  std::vector<std::string> names;
  for (const Subgraph& graph : model.subgraphs) {
    for (const Node& node : graph.nodes) names.push_back(graph.name_of(node));
  }
  for (const std::string& pattern : options.skip) {
    if (std::ranges::none_of(names, [&](auto& name) { return matches_pattern(name, pattern); })) {
      fail("--skip '{}' matches no node.{} `pare inspect` lists the layers", pattern,
           suggest(pattern, names));
    }
  }
}

}  // namespace pare
