#include "graph/targets/stock/half_biases.h"

#include <algorithm>
#include <cmath>

#include "graph/edit.h"
#include "runtime/ops/constant_value.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

// Returns whether it changed anything.
bool match_biases(Subgraph& graph) {
  const Subgraph before = graph;
  const Constants constants(before);
  const auto is_stored_as = [&](TensorId id, DataType type) {
    return constants.contains(id) && before.tensors[constants.stored_as(id)].type == type;
  };
  bool changes = false;
  std::vector<Node> widening;
  for (Node& node : graph.nodes) {
    const std::optional<LayerSlots> slots = LayerSlots::of(node.op);
    if (!slots || node.op == Op::FULLY_CONNECTED ||
        !is_stored_as(node.input(slots->weights), DataType::kFloat16) ||
        !is_stored_as(node.input(slots->bias), DataType::kFloat32))
      continue;
    changes = true;
    TensorId& weights = node.inputs[slots->weights];
    TensorId& bias = node.inputs[slots->bias];
    const Array half = constants.value(bias).cast(DataType::kFloat16);
    if (std::ranges::any_of(half.to_vector<float>(),
                            [](float value) { return std::isinf(value); })) {
      weights = graph.add_tensor(
          Tensor::constant(constants.value(weights), before.tensors[weights].name));
      continue;
    }
    Tensor wide = before.tensors[bias];
    wide.data = {};
    const TensorId stored = graph.add_tensor(Tensor::constant(half, wide.name + "/float16"));
    bias = graph.add_tensor(std::move(wide));
    widening.push_back({Op::DEQUANTIZE, {stored}, {bias}});
  }
  graph.nodes.insert(graph.nodes.begin(), widening.begin(), widening.end());
  return changes;
}

}  // namespace

void match_biases_to_half_weights(Model& model) {
  bool changes = false;
  for (Subgraph& graph : model.subgraphs) changes = match_biases(graph) || changes;
  if (changes) tidy(model);
}

}  // namespace pare
