#pragma once

#include <optional>
#include <string>

#include "quantizer/grid.h"
#include "runtime/model/model.h"

// What stock LiteRT can run in 8 bits, and on which conditions.
namespace pare {

// How the grid of an op's output relates to those of its operands.
enum class GridRule {
  kFree,
  // Free, and the output stays within the operand's range or zero.
  kNarrows,
  // It moves stored values, so all operands and outputs have one grid.
  kMoves,
  // The same, but it only picks among its operands, so a constant one may saturate.
  kPicks,
  kFixed,
  // Constant weights, and an int32 bias on the product of the input's and the weights' scales.
  kLayer,
  // FAKE_QUANT, which gives its output the grid that the model was trained with.
  kTrained,
};

struct OpRule {
  Op op;
  GridRule grid;
  // The one 8-bit type that stock has a kernel for, if it lacks the other.
  std::optional<DataType> only = std::nullopt;
  Grid fixed = {};

  bool shares_grid() const { return grid == GridRule::kMoves || grid == GridRule::kPicks; }
};

// Null for an op with no quantized form.
const OpRule* find_rule(Op op);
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
