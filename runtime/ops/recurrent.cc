#include "runtime/ops/recurrent.h"

#include <cmath>

#include "runtime/ops/hybrid_grid.h"
#include "runtime/ops/weighted_layer.h"

namespace pare {

SequenceLayout SequenceLayout::of(const Value& input, bool is_sequence, bool time_major) {
  require_rank(input, is_sequence ? 3 : 2, "the input");
  if (!is_sequence) return {.batch = input.dim(0), .inputs = input.dim(1)};
  return {time_major, input.dim(time_major ? 0 : 1), input.dim(time_major ? 1 : 0), input.dim(2)};
}

Direction Direction::of(const OpContext& whole, std::span<const int> places, size_t output) {
  Direction direction{{.node = whole.node, .outputs = {&whole.out(output)}}};
  for (const int place : places) {
    const bool exists = place < std::ssize(whole.inputs);
    direction.context.inputs.push_back(exists ? whole.inputs[place] : nullptr);
  }
  return direction;
}

void set_sequence_outputs(const OpContext& context, std::vector<int32_t> widths, bool merges) {
  if (merges) widths = {to_dimension(int64_t{widths[0]} + widths[1])};
  Shape shape = context.in().shape;
  for (size_t i = 0; i < widths.size(); ++i) {
    shape.back() = widths[i];
    context.set_output(context.in().type, shape, i);
  }
}

void require_state(const Value& state, DataType type, int32_t batch, int64_t width) {
  require(state.is_variable && state.type == type &&
              (batch == kDynamic || state.size() == batch * int64_t{to_dimension(width)}),
          "its state must be {} variables that fit the batch", name_of(type));
}

void require_real_weights(const Value& weights, const Shape& shape, std::string_view what) {
  require(weights.type == DataType::kFloat32 || weights.is_quantized(),
          "{} must be float32, or quantized to 8 bits", what);
  require(are_compatible(weights.shape, shape), "{} must have shape {}, not {}", what,
          to_string(shape), to_string(weights.shape));
}

RealWeights::RealWeights(const Value& weights) : weights_(weights) {
  if (!weights.is_quantized()) return;
  require(weights.data != nullptr, "its 8-bit weights must be constants");
  require_scales(weights);
  dequantized_.resize(weights.size());
  rounded_.resize(weights.dim(-1));
  HybridGrid::dequantize_weights(weights.data, weights, dequantized_.data());
}

void RealWeights::add_product(const float* x, bool asymmetric, float* sums) {
  if (weights_.is_quantized()) {
    HybridGrid::round_row({x, rounded_.size()}, asymmetric, rounded_.data());
    x = rounded_.data();
  }
  for (int64_t row = 0, rows = weights_.dim(0), depth = weights_.dim(1); row < rows; ++row)
    sums[row] += FloatMath::dot(x, data() + row * depth, depth);
}

CellActivation::CellActivation(Activation activation)
    : is_tanh_(activation == Activation::TANH),
      clamp_(Clamp::of(is_tanh_ ? Activation::NONE : activation)) {}

float CellActivation::operator()(float x) const { return is_tanh_ ? std::tanh(x) : clamp_(x); }

}  // namespace pare
