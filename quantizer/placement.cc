#include "quantizer/placement.h"

#include <algorithm>
#include <array>

#include "quantizer/delicate_layers.h"
#include "quantizer/float_regions.h"
#include "quantizer/four_bits.h"
#include "quantizer/levels.h"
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
void keep_float_before_steps(const Subgraph& graph, NodeRecipes& recipes) {
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  std::vector<bool> needs_exact_operands(graph.nodes.size());
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    const Node& node = graph.nodes[id];
    if (!recipes.is_quantized(id)) {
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
    if (needs_exact_operands[id] && !recipes.nodes[id].is_given)
      recipes.keep_float(id, "it feeds a step function");
  }
}

std::vector<Placed> asked_for(const Subgraph& graph, const QuantizeOptions& options) {
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  const bool is_trained = std::ranges::count(graph.nodes, Op::FAKE_QUANT, &Node::op) > 0;
  std::vector<Placed> all(graph.nodes.size());
  for (size_t id = 0; id < all.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (float_tensors(graph, node.inputs).empty() && float_tensors(graph, node.outputs).empty())
      continue;
    all[id] = asked_for(graph.name_of(node), options);
    const std::optional<LayerSlots> slots = quantized_slots(node);
    if (!slots || node.input(slots->weights) == kAbsent) continue;
    const TensorId weights = node.inputs[slots->weights];
    const Tensor& tensor = graph.tensors[weights];
    if (!tensor.is_constant() || tensor.type != DataType::kFloat32) continue;
    all[id].has_levels = has_levels(tensor, slots->channel_axis, is_trained);
    all[id].owns_weights = consumers[weights].size() == 1 && tensor.shared_number == 0;
  }
  return all;
}

// Stock has some ops in only one 8-bit type, and more not in int16.
void choose_integer_type(const Node& node, Placed& placed, bool allows_float) {
  const OpRule& rule = *find_rule(node.op);
  const DataType asked = placed.recipe.activations;
  if (asked == DataType::kInt16 && rule.has_int16_form()) return;
  DataType type = rule.only.value_or(asked == DataType::kInt16 ? DataType::kInt8 : asked);
  if (type == asked) return;
  if (asked == DataType::kInt16 && allows_float) type = DataType::kFloat32;
  placed.recipe.activations = type;
  placed.reason = fmt::format("stock LiteRT has no {} form of it", name_of(asked));
}

// Such a cast only converts an input that is to stay float, as QUANTIZE does.
bool casts_float_input(const Subgraph& graph, const Node& node, const QuantizeOptions& options) {
  return node.op == Op::CAST && options.input_type == DataType::kFloat32 &&
         std::ranges::count(graph.inputs, node.inputs[0]) > 0 &&
         float_tensors(graph, node.outputs).empty();
}

void settle_integer_nodes(const Subgraph& graph, NodeRecipes& recipes,
                          const QuantizeOptions& options) {
  std::vector<std::string> refused;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (!recipes.is_quantized(id)) continue;
    if (is_float_by_design(node)) {
      recipes.keep_float(id, "it always gives floats");
    } else if (const auto obstacle = obstacle_to_quantizing(graph, node)) {
      recipes.keep_float(id, *obstacle, recipes.nodes[id].recipe.bits);
      if (!casts_float_input(graph, node, options))
        refused.push_back(fmt::format("{}: {}", graph.describe(node), *obstacle));
    } else {
      choose_integer_type(node, recipes.nodes[id], options.allow_float);
    }
  }
  // Under other schemes most nodes are in float anyway.
  require(
      refused.empty() || options.allow_float || !options.quantizes_activations(),
      "{} node(s) cannot be quantized:\n  {}\nGive --allow-float to leave them in float, or cut "
      "the graph with --input and --output",
      refused.size(), join(refused, "\n  ", 20));
}

void spare_delicate_layers(const DelicateLayers& delicate, std::vector<Placed>& nodes) {
  for (const auto& [id, reason] : delicate) {
    Placed& placed = nodes[id];
    if (placed.is_given || placed.recipe.is_integer() || placed.recipe.bits > 8) continue;
    placed.recipe = {};
    placed.reason = reason;
  }
}

}  // namespace

NodeRecipes NodeRecipes::choose(const Model& model, const QuantizeOptions& options) {
  const Subgraph& main = model.main();
  NodeRecipes chosen{asked_for(main, options)};
  settle_integer_nodes(main, chosen, options);
  if (options.allow_float && options.has_integer_nodes()) {
    keep_float_before_steps(main, chosen);
    keep_regions_float_by_structure(main, chosen);
  }
  chosen.spread_float(main);
  const std::vector<DelicateLayers> delicate = find_delicate_layers(model);
  spare_delicate_layers(delicate[0], chosen.nodes);
  settle_4_bits(main, chosen.nodes);
  for (size_t index = 1; index < model.subgraphs.size(); ++index) {
    std::vector<Placed>& body =
        chosen.bodies.emplace_back(asked_for(model.subgraphs[index], options));
    for (Placed& placed : body) {
      if (!placed.recipe.is_integer()) continue;
      placed.recipe.activations = DataType::kFloat32;
      placed.recipe.is_dynamic = true;
      placed.reason = "it is in a loop or a branch, where only its weights get integers";
    }
    spare_delicate_layers(delicate[index], body);
    settle_4_bits(model.subgraphs[index], body);
  }
  return chosen;
}

void NodeRecipes::keep_float(NodeId node, const std::string& reason, int bits) {
  nodes[node].recipe = {.bits = bits};
  nodes[node].reason = reason;
}

void NodeRecipes::spread_float(const Subgraph& graph) {
  // Such nodes turn float from their operands on, and quantized again from their readers back.
  const std::vector<NodeId> producers = graph.producers();
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  std::vector<bool> in_float(nodes.size());
  const auto is_float_node = [&](NodeId id) { return id != kAbsent && in_float[id]; };
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    const Node& node = graph.nodes[id];
    const std::vector<TensorId> inputs = float_tensors(graph, node.inputs);
    in_float[id] = !is_quantized(id) || (find_rule(node.op)->shares_grid() &&
                                         std::ranges::all_of(inputs, [&](TensorId input) {
                                           return is_float_node(producers[input]);
                                         }));
  }
  for (auto id = static_cast<NodeId>(nodes.size()); id-- > 0;) {
    if (!is_quantized(id) || !in_float[id]) continue;
    in_float[id] = std::ranges::all_of(
        float_tensors(graph, graph.nodes[id].outputs),
        [&](TensorId output) { return std::ranges::all_of(consumers[output], is_float_node); });
    if (in_float[id])
      keep_float(id, "it only moves values between float nodes", nodes[id].recipe.bits);
  }
}

std::vector<TypeFallback> NodeRecipes::exceptions(const Subgraph& graph) const {
  std::vector<TypeFallback> found;
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (!nodes[id].reason.empty())
      found.push_back({graph.name_of(node), op_name(node), type_of(id), nodes[id].reason});
  }
  return found;
}

Placed asked_for(const std::string& name, const QuantizeOptions& options) {
  const auto matches = [&](const std::string& pattern) { return matches_pattern(name, pattern); };
  if (std::ranges::any_of(options.skip, matches)) return {{}, kSkipped, true};
  Placed placed{options.usual_recipe()};
  for (const RecipeRule& rule : options.node_rules) {
    if (!matches(rule.pattern)) continue;
    const NodeRecipe usual{.bits = options.bits, .block = options.block};
    placed = {rule.applied_to(options.usual_recipe(), usual), "it matches --node", true};
  }
  return placed;
}

void require_patterns_match(const Model& model, const QuantizeOptions& options) {
  std::vector<std::string> names;
  for (const Subgraph& graph : model.subgraphs) {
    for (const Node& node : graph.nodes) names.push_back(graph.name_of(node));
  }
  const auto require_match = [&](const char* flag, const std::string& pattern) {
    if (std::ranges::none_of(names, [&](auto& name) { return matches_pattern(name, pattern); })) {
      fail("{} '{}' matches no node.{} `pare inspect` lists the layers", flag, pattern,
           suggest(pattern, names));
    }
  };
  for (const std::string& pattern : options.skip) require_match("--skip", pattern);
  for (const RecipeRule& rule : options.node_rules) require_match("--node", rule.pattern);
}

}  // namespace pare
