#pragma once

#include "runtime/delegates/simd/lowering.h"
#include "runtime/delegates/simd/matrix.h"
#include "runtime/ops/traits.h"

namespace pare::simd {

// A transposed convolution is a plain one with an output for each phase of its stride. This is the
// window of that one, for the window that the transposed one undoes.
Window window_of_phases(const Window& window);

// The weights, bias and scales of a convolution or dense layer, in the forms that kernels take.
// What there is one of for each channel comes with a cache line more to read.
class Parameters {
 public:
  // Fails unless the node has constant weights, and scales that float arithmetic can apply.
  // For a transposed convolution, `channels` are those of all phases, each padded to whole cells.
  Parameters(const Lowering& lowering, int32_t channels);

  size_t input_operand() const { return slots_.input; }
  const Value& input() const { return context_.in(slots_.input); }
  bool is_hybrid() const { return input().type != context_.in(1).type; }
  // Whether each weight is a signed byte as it is stored.
  bool has_signed_bytes() const;
  // Estimated from a few hundred weights.
  double share_of_zeros() const;

  // From a sum to the output's steps. For a hybrid layer, the weights' own scales.
  std::vector<float> scales() const { return padded(scales_); }
  std::vector<float> float_bias() const;
  // For dot products, which do not subtract the input's zero point. `sums` are each channel's.
  std::vector<Cell> integer_bias(const std::vector<int32_t>& sums) const;
  std::vector<float> padded(std::vector<float> values) const;

  // Real values, for float and hybrid layers.
  Buffer float_weights() const;
  // Less their zero point.
  std::vector<int16_t> integer_weights() const;
  // For an input of such cells. It shares the file's bytes where it can.
  Matrix matrix(const Image& input, int32_t taps) const;

 private:
  // Of the weights. Floats and blocks have none.
  int32_t zero_point() const;
  // In the order and, for blocks, on the scales that the kernels take.
  Array stored_weights() const;
  Array by_phase(const Array& filter) const;
  // The node's own channel that a row of the matrix computes.
  int32_t channel_of(int32_t row) const;
  std::vector<double> bias() const;

  const GraphView& graph_;
  const OpContext& context_;
  LayerSlots slots_;
  int32_t channels_;
  int32_t input_offset_;
  std::vector<float> scales_;
};

// Takes as much of a weight as fits a signed byte, and leaves the rest.
inline int8_t take_term(int16_t& weight) {
  const auto term = static_cast<int8_t>(std::clamp<int>(weight, INT8_MIN, INT8_MAX));
  weight = static_cast<int16_t>(weight - term);
  return term;
}

template <typename T>
std::vector<T> transposed(std::span<const T> values, size_t columns) {
  const size_t rows = values.size() / columns;
  std::vector<T> result(values.size());
  for (size_t i = 0; i < values.size(); ++i) result[i % columns * rows + i / columns] = values[i];
  return result;
}

}  // namespace pare::simd
