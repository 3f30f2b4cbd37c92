#pragma once

#include <optional>
#include <vector>

#include "runtime/model/model.h"

// What stock LiteRT runs rightly: every release from TensorFlow 2.19 on, with its default XNNPACK
// delegate and without.
namespace pare {

// How the 8-bit grid of an op's output relates to those of its operands.
enum class GridRule {
  // The op has no 8-bit form.
  kNone,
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
  // Free, but only a newer runtime has the 8-bit kernel. A table of its 256 results stands in.
  kLookedUp,
};

// The fixed-point arithmetic of an 8-bit kernel, which limits its scales: see scales.h.
enum class ScaleRule {
  kAnyScales,
  // Multiplies one operand by the ratio of its scale to the output's.
  kRescales,
  kAdds,
  kMultiplies,
  // Sums products in 32 bits.
  kAccumulates,
  kSquaresDifference,
  kHardSwish,
  kCompares,
  // Stops at an operand below zero.
  kTakesRoot,
};

// Bit n stands for the DataType of number n.
using TypeSet = uint32_t;
inline constexpr TypeSet kAnyType = ~0U;
constexpr TypeSet set_of(DataType type) { return 1U << static_cast<int>(type); }
constexpr bool is_among(DataType type, TypeSet types) {
  return static_cast<unsigned>(type) < 32 && (types & set_of(type)) != 0;
}

// The default delegate's tensors have at most this many axes.
inline constexpr int kHighestDelegateRank = 6;

// One row of the table.
struct OpRule {
  Op op;
  // The newest version that TensorFlow 2.19 loads.
  int32_t newest_version;
  // Without quantization.
  TypeSet types;
  // The operands that hold data, as opposed to sizes, indices or conditions.
  uint32_t data;
  // Of its data and its outputs.
  int highest_rank;
  // The highest rank at which the operands may differ in shape.
  int highest_broadcast;
  // The default delegate takes the node over at any rank, and then fails on too high a one.
  bool is_delegated_blindly;
  GridRule grid = GridRule::kNone;
  ScaleRule scales = ScaleRule::kAnyScales;
  // The one 8-bit type that stock has a kernel for, if it lacks the other.
  std::optional<DataType> only = std::nullopt;
  // For GridRule::kFixed: the output's, with the zero point as for uint8.
  float fixed_scale = 0;
  int32_t fixed_zero_point = 0;

  bool takes(DataType type) const;
  // Whether the op also has a form for int16 activations, which are centred on zero.
  bool has_int16_form() const;
  bool holds_data(size_t operand) const;
  bool shares_grid() const { return grid == GridRule::kMoves || grid == GridRule::kPicks; }
};

// Null for an op that Pare neither makes nor changes.
const OpRule* stock_rule(Op op);

// A node's tensors, with null for an absent operand.
struct NodeTensors {
  std::vector<const Tensor*> inputs;
  std::vector<const Tensor*> outputs;

  static NodeTensors of(const Subgraph& graph, const Node& node);
};

// The rank that the kernel works at, to compare with the rule's limits.
int working_rank(const OpRule& rule, const Node& node, const NodeTensors& tensors);
// Whether the default delegate takes the node over, and fails on its rank.
bool breaks_delegate(const OpRule& rule, const Node& node, const NodeTensors& tensors);

}  // namespace pare
