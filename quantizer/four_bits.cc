#include "quantizer/four_bits.h"

#include "quantizer/levels.h"
#include "quantizer/rules.h"
#include "quantizer/tables.h"
#include "quantizer/weights.h"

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

bool has_float_weights(const Subgraph& graph, const Node& node) {
  return std::ranges::any_of(float_tensors(graph, node.inputs), [&](TensorId id) {
    return graph.tensors[id].is_constant() && graph.tensors[id].shape.size() >= 2;
  });
}

// Whether each output channel's weights lie on a 4-bit grid already.
bool fit_4_bits(const Tensor& weights, int channel_axis) {
  const Matrix rows = Matrix::copy_of(channel_rows(weights, channel_axis));
  for (int64_t i = 0; i < rows.rows; ++i) {
    const std::span<const float> row(rows.row(i), rows.columns);
    if (Range::of(row).peak() > 0 && !common_step(row, kMost4BitSteps)) return false;
  }
  return true;
}

// Gives the node 4 bits, and blocks, as far as stock has them.
void narrow(const Subgraph& graph, const Node& node, NarrowWeights weights, Placed& placed) {
  const bool keeps_levels =
      placed.has_levels &&
      fit_4_bits(graph.tensors[node.inputs[slots_of(node).weights]], slots_of(node).channel_axis);
  // The usual block is only for the layers that take it.
  const bool asks_for_block = weights.block != 0 && weights.block != kBlockUnit;
  if (const std::optional<std::string> obstacle = weights.obstacle(); obstacle || keeps_levels) {
    weights.block = 0;
    if (asks_for_block)
      placed.reason = obstacle.value_or("a scale for each row keeps its trained levels");
  }
  if (const std::optional<std::string> obstacle = weights.obstacle()) {
    if (placed.is_given) placed.reason = *obstacle;
    return;
  }
  placed.recipe.bits = 4;
  placed.recipe.block = weights.block;
  placed.has_levels = keeps_levels;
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
    Placed& placed = nodes[id];
    const NodeRecipe asked = placed.recipe;
    placed.recipe.block = 0;
    if (asked.bits != 4) continue;
    placed.recipe.bits = 8;
    if (weights[id] && (placed.is_given || !loses_too_much(id, *weights[id]))) {
      narrow(graph, graph.nodes[id], *weights[id], placed);
    } else if (placed.is_given && has_float_weights(graph, graph.nodes[id])) {
      placed.reason = "stock LiteRT has no 4-bit form of it with those activations";
    }
  }
}

}  // namespace pare
