#include "quantizer/four_bits.h"

#include "quantizer/rules.h"
#include "quantizer/tables.h"

namespace pare {
namespace {

// A network's first and last layers are its most sensitive. They keep 8 bits if they have under
// one in this many of its weights.
constexpr int64_t kSmallShare = 10;

// Nothing for a node that has no weights of a kind that 4 bits could hold.
std::optional<NarrowWeights> weights_of(const Subgraph& graph, const Node& node,
                                        const NodeRecipe& recipe) {
  if (looks_up_rows(graph, node) && !recipe.is_integer())
    return NarrowWeights{Op::EMBEDDING_LOOKUP, recipe.activations,
                         graph.tensors[node.inputs[0]].shape};
  const std::optional<LayerSlots> slots = quantized_slots(node);
  if (!slots || !(recipe.is_integer() || (recipe.is_dynamic && has_hybrid_kernel(graph, node))))
    return std::nullopt;
  return NarrowWeights{node.op, recipe.activations,
                       graph.tensors[node.inputs[slots->weights]].shape, recipe.block};
}

}  // namespace

void settle_4_bits(const Subgraph& graph, std::vector<Placed>& nodes) {
  std::vector<std::optional<NarrowWeights>> weights;
  std::vector<size_t> layers;
  int64_t total = 0;
  for (size_t id = 0; id < nodes.size(); ++id) {
    weights.push_back(weights_of(graph, graph.nodes[id], nodes[id].recipe));
    if (!weights[id]) continue;
    layers.push_back(id);
    total += element_count(weights[id]->shape);
  }
  const auto loses_too_much = [&](size_t id, const NarrowWeights& own) {
    const int64_t count = element_count(own.shape);
    const bool is_end = id == layers.front() || id == layers.back();
    return count < kFewestWeights || own.op == Op::DEPTHWISE_CONV_2D ||
           (is_end && count * kSmallShare < total);
  };
  for (size_t id = 0; id < nodes.size(); ++id) {
    NodeRecipe& recipe = nodes[id].recipe;
    recipe.block = 0;
    if (recipe.bits != 4) continue;
    recipe.bits = 8;
    if (!weights[id]) continue;
    NarrowWeights& own = *weights[id];
    if (own.obstacle()) own.block = 0;
    if (const std::optional<std::string> obstacle = own.obstacle()) {
      if (nodes[id].is_given) nodes[id].reason = *obstacle;
    } else if (nodes[id].is_given || !loses_too_much(id, own)) {
      recipe.bits = 4;
      recipe.block = own.block;
    }
  }
}

}  // namespace pare
