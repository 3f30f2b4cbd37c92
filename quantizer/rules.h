#pragma once

#include <optional>
#include <string>

#include "graph/targets/stock/rules.h"
#include "quantizer/grid.h"
#include "runtime/ops/traits.h"

// Which nodes can be quantized, by the table of what stock LiteRT runs.
namespace pare {

// Null for an op with no quantized form.
const OpRule* find_rule(Op op);
// The output's grid under GridRule::kFixed.
inline Grid fixed_grid(const OpRule& rule) { return {rule.fixed_scale, rule.fixed_zero_point}; }
// Why the node cannot be quantized, or nothing if it can.
std::optional<std::string> obstacle_to_quantizing(const Subgraph& graph, const Node& node);
// Box decoding gives floats whatever it is fed, and is part of every quantized detector.
bool is_float_by_design(const Node& node);

// Nothing unless the node is a layer with an 8-bit form.
std::optional<LayerSlots> quantized_slots(const Node& node);
// For a node that is known to be such a layer.
inline LayerSlots slots_of(const Node& node) {
  return quantized_slots(node).value_or(LayerSlots{});
}

// Whether stock multiplies floats by integer weights for this node, quantizing them on the fly.
bool has_hybrid_kernel(const Subgraph& graph, const Node& node);
// Whether the op's large constants are weights or tables. What is added, compared or multiplied
// value by value, such as anchors, masks and means, has no sum in which its errors would cancel.
bool may_read_weights(Op op);
// A smaller constant that is not a layer's weights is a bias or a setting, and saves next to
// nothing. Smaller layers, such as a network's first, are the most sensitive to rounding.
inline constexpr int64_t kFewestWeights = 1024;

// Those of `ids` that are float32 tensors.
std::vector<TensorId> float_tensors(const Subgraph& graph, const std::vector<TensorId>& ids);

}  // namespace pare
