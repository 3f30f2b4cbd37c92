#pragma once

#include <optional>
#include <string>

#include "graph/targets/stock/rules.h"
#include "quantizer/grid.h"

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

// Where a node under GridRule::kLayer has its operands.
struct LayerSlots {
  size_t input = 0;
  size_t weights = 1;
  size_t bias = 2;
  // The axis of the weights that counts output channels.
  int channel_axis = 0;

  static std::optional<LayerSlots> of(const Node& node);
};

// Those of `ids` that are float32 tensors.
std::vector<TensorId> float_tensors(const Subgraph& graph, const std::vector<TensorId>& ids);

}  // namespace pare
