#include "quantizer/regions.h"

#include <numeric>

#include "quantizer/rules.h"

namespace pare {
namespace {

std::vector<TensorId> activations_of(const Subgraph& graph, const Node& node) {
  std::vector<TensorId> all = node.inputs;
  all.insert(all.end(), node.outputs.begin(), node.outputs.end());
  return float_activations(graph, all);
}

}  // namespace

bool is_weighted_layer(const Subgraph& graph, const Node& node) {
  return quantized_slots(node) && float_activations(graph, node.inputs).size() == 1 &&
         !obstacle_to_quantizing(graph, node);
}

std::vector<TensorId> float_activations(const Subgraph& graph, const std::vector<TensorId>& ids) {
  std::vector<TensorId> found = float_tensors(graph, ids);
  std::erase_if(found, [&](TensorId id) { return graph.tensors[id].is_constant(); });
  return found;
}

Regions::Regions(const Subgraph& graph) : graph_(graph), regions_(graph.tensors.size()) {
  std::iota(regions_.begin(), regions_.end(), 0);
  const auto root = [&](TensorId id) {
    while (regions_[id] != id) id = regions_[id] = regions_[regions_[id]];
    return id;
  };
  for (const Node& node : graph.nodes) {
    if (is_weighted_layer(graph, node)) continue;
    const std::vector<TensorId> joined = activations_of(graph, node);
    for (const TensorId id : joined) {
      const TensorId a = root(joined[0]);
      const TensorId b = root(id);
      regions_[std::max(a, b)] = std::min(a, b);
    }
  }
  for (TensorId id = 0; id < std::ssize(regions_); ++id) regions_[id] = root(id);
}

void Regions::mark(TensorId id, const Need& need) {
  Need& known = needs_.try_emplace(regions_[id], need).first->second;
  known.holds_ends = known.holds_ends || need.holds_ends;
  known.is_exact = known.is_exact || need.is_exact;
}

void Regions::mark_enclosed() {
  std::map<TensorId, bool> is_enclosed;
  for (const Node& node : graph_.nodes) {
    if (!is_weighted_layer(graph_, node)) continue;
    const TensorId before = regions_[node.inputs[slots_of(node).input]];
    const TensorId after = regions_[node.outputs[0]];
    is_enclosed.try_emplace(before, true).first->second &= needs_.contains(after);
    is_enclosed.try_emplace(after, true).first->second &= needs_.contains(before);
  }
  for (const auto* ends : {&graph_.inputs, &graph_.outputs}) {
    for (const TensorId id : *ends) is_enclosed[regions_[id]] = false;
  }
  for (const auto& [region, holds] : is_enclosed) {
    if (holds) mark(region, {"the layers on both sides of it have float neighbours"});
  }
}

bool Regions::holds_output(TensorId id) const {
  return std::ranges::any_of(graph_.outputs,
                             [&](TensorId output) { return regions_[output] == regions_[id]; });
}

void Regions::keep_float(NodeRecipes& recipes) const {
  for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
    const Node& node = graph_.nodes[id];
    const std::vector<TensorId> activations = activations_of(graph_, node);
    const Placed& placed = recipes.nodes[id];
    if (activations.empty() || placed.is_given || !placed.recipe.is_integer() ||
        is_weighted_layer(graph_, node))
      continue;
    const auto found = needs_.find(regions_[activations[0]]);
    if (found == needs_.end()) continue;
    // Such as a table of positions, which is added value by value.
    const int other_bits = found->second.is_exact ? NodeRecipe::kFloatBits : 16;
    recipes.keep_float(id, found->second.reason,
                       may_read_weights(node.op) ? placed.recipe.bits : other_bits);
  }
  for (const auto* ends : {&graph_.inputs, &graph_.outputs}) {
    for (const TensorId id : *ends) {
      const auto found = needs_.find(regions_[id]);
      if (found != needs_.end() && found->second.holds_ends) recipes.float_ends.insert(id);
    }
  }
}

}  // namespace pare
