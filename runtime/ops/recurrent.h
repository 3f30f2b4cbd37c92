#pragma once

#include <span>
#include <vector>

#include "runtime/ops/arithmetic.h"

// What the fused recurrent ops share.
namespace pare {

// An input that holds a row for each step of each sequence. At rank 2 it holds one step.
struct SequenceLayout {
  bool time_major = true;
  int32_t steps = 1;
  int32_t batch = 0;
  int32_t inputs = 0;

  static SequenceLayout of(const Value& input, bool is_sequence, bool time_major);
  int64_t row(int64_t sequence, int64_t step) const {
    return time_major ? step * batch + sequence : sequence * steps + step;
  }
};

// One pass over the sequences. A bidirectional op makes two.
struct Direction {
  // With the operands in the places that the op of one direction has for them.
  OpContext context;
  bool is_backward = false;
  // Where its results start in a row of the output, which two directions may share.
  int64_t first_column = 0;

  // `places` says for each operand of one direction which of the whole op's it is.
  static Direction of(const OpContext& whole, std::span<const int> places, size_t output);

  // Calls visit(sequence, its row of the input, its place in the output) for each step in turn.
  template <typename T, typename Visit>
  void for_each_step(const SequenceLayout& layout, const Visit& visit) const {
    const Value& y = context.out();
    const int64_t width = y.dim(-1);
    for (int64_t sequence = 0; sequence < layout.batch; ++sequence) {
      for (int64_t i = 0; i < layout.steps; ++i) {
        const int64_t row = layout.row(sequence, is_backward ? layout.steps - 1 - i : i);
        visit(sequence, context.in().as<T>() + row * layout.inputs,
              y.as<T>() + row * width + first_column);
      }
    }
  }
};

// Gives an op one output like its input for each width, or one for both if it `merges` them.
void set_sequence_outputs(const OpContext& context, std::vector<int32_t> widths, bool merges);

// `width` values for each sequence.
void require_state(const Value& state, DataType type, int32_t batch, int64_t width);

// Of float32, or of 8 bits with scales.
void require_real_weights(const Value& weights, const Shape& shape, std::string_view what);

// Those weights, for a float input.
class RealWeights {
 public:
  explicit RealWeights(const Value& weights);
  const float* data() const {
    return dequantized_.empty() ? weights_.as<float>() : dequantized_.data();
  }
  // Adds the matrix times `x` to `sums`. For 8-bit weights it rounds `x` first, as stock does.
  void add_product(const float* x, bool asymmetric, float* sums);

 private:
  const Value& weights_;
  std::vector<float> dequantized_;
  std::vector<float> rounded_;
};

// The sum of (x - `zero_point`) * weight. It wraps around, as stock's does.
template <typename T>
int32_t integer_dot(const T* x, int32_t zero_point, const T* weights, int64_t count) {
  uint32_t sum = 0;
  for (int64_t i = 0; i < count; ++i)
    sum += static_cast<uint32_t>((x[i] - zero_point) * weights[i]);
  return static_cast<int32_t>(sum);
}

// A fused activation, which for these ops may be TANH too.
class CellActivation {
 public:
  explicit CellActivation(Activation activation);
  float operator()(float x) const;

 private:
  bool is_tanh_;
  Clamp clamp_;
};

}  // namespace pare
