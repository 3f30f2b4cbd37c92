#pragma once

#include "runtime/ops/recurrent.h"

// What the float and the integer kernels of the fused LSTM ops share.
namespace pare::lstm {

// Operand positions. Groups of four are in the order of `Gate`.
inline constexpr size_t kInputWeights = 1;
inline constexpr size_t kRecurrentWeights = 5;
inline constexpr size_t kPeepholes = 9;  // three: the cell gate has none
inline constexpr size_t kBiases = 12;
inline constexpr size_t kProjection = 16;
inline constexpr size_t kProjectionBias = 17;
inline constexpr size_t kOutputState = 18;
inline constexpr size_t kCellState = 19;
inline constexpr size_t kLayerNorms = 20;
inline constexpr size_t kOperands = 24;
enum Gate : size_t { kInputGate, kForgetGate, kCellGate, kOutputGate, kGates };

inline size_t peephole_of(Gate gate) { return kPeepholes + std::min<size_t>(gate, 2); }

struct Layout : SequenceLayout {
  float cell_clip;
  float projection_clip;
  int32_t cells;
  int32_t outputs;

  static Layout of(const OpContext& context);
};

// In integer_lstm.cc, for int8 activations and weights, with int16 gates and cells.
Kernel prepare_integer(const OpContext& context);

}  // namespace pare::lstm
