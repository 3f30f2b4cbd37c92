// The fused LSTM ops, for float activations with float or 8-bit weights.
#include <cmath>
#include <numeric>

#include "runtime/ops/hybrid_grid.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/weighted_layer.h"

namespace pare {
namespace {

// Operand positions. Groups of four are in the order input, forget, cell and output gate.
constexpr size_t kInputWeights = 1;
constexpr size_t kRecurrentWeights = 5;
constexpr size_t kPeepholes = 9;  // three: the cell gate has none
constexpr size_t kBiases = 12;
constexpr size_t kProjection = 16;
constexpr size_t kProjectionBias = 17;
constexpr size_t kOutputState = 18;
constexpr size_t kCellState = 19;
constexpr size_t kLayerNorms = 20;
constexpr size_t kOperands = 24;
enum Gate : size_t { kInputGate, kForgetGate, kCellGate, kOutputGate, kGates };

struct LstmLayout {
  Activation activation;
  float cell_clip;
  float projection_clip;
  bool time_major;
  int32_t steps = 1;
  int32_t batch = 0;
  int32_t inputs = 0;
  int32_t cells = 0;
  int32_t outputs = 0;

  static LstmLayout of(const OpContext& context) {
    const Value& x = context.in();
    const auto& sequence = context.options<fb::SequenceLstmOptions>();
    const auto& single = context.options<fb::LstmOptions>();
    const bool is_sequence = context.node->op != Op::LSTM;
    require(single.kernel() == 0 && !sequence.diagonal_recurrence(),
            "only the full kind of cell is supported");
    require_type(x, DataType::kFloat32, "the input");
    require_rank(x, is_sequence ? 3 : 2, "the input");
    LstmLayout layout = is_sequence ? LstmLayout{sequence.activation(), sequence.cell_clip(),
                                                 sequence.projection_clip(), sequence.time_major()}
                                    : LstmLayout{single.activation(), single.cell_clip(),
                                                 single.projection_clip(), true};
    if (is_sequence) layout.steps = x.dim(layout.time_major ? 0 : 1);
    layout.batch = x.dim(layout.time_major ? -2 : 0);
    layout.inputs = x.dim(-1);
    layout.cells = context.in(kRecurrentWeights + kOutputGate).dim(0);
    layout.outputs = context.in(kRecurrentWeights + kOutputGate).dim(1);
    return layout;
  }
};

void infer_lstm(const OpContext& context) {
  const LstmLayout l = LstmLayout::of(context);
  const auto check = [&](size_t operand, const Shape& shape, bool required) {
    const Value* value = required ? &context.in(operand) : context.optional_in(operand);
    require(!value || (are_compatible(value->shape, shape) &&
                       (value->type == DataType::kFloat32 || value->is_quantized())),
            "operand {} has the wrong shape or type", operand);
  };
  for (size_t gate = 0; gate < kGates; ++gate) {
    const bool exists = gate != kInputGate || context.optional_in(kInputWeights);
    check(kInputWeights + gate, {l.cells, l.inputs}, exists);
    check(kRecurrentWeights + gate, {l.cells, l.outputs}, exists);
    check(kBiases + gate, {l.cells}, exists);
    check(kLayerNorms + gate, {l.cells}, false);
    if (gate < 3) check(kPeepholes + gate, {l.cells}, false);
  }
  check(kProjection, {l.outputs, l.cells}, l.outputs != l.cells);
  check(kProjectionBias, {l.outputs}, false);
  for (const auto& [operand, width] :
       {std::pair(kOutputState, l.outputs), std::pair(kCellState, l.cells)}) {
    require(context.in(operand).is_variable && context.in(operand).type == DataType::kFloat32 &&
                (l.batch == kDynamic || context.in(operand).size() == int64_t{l.batch} * width),
            "its state must be float variables that fit the batch");
  }
  Shape shape = context.in().shape;
  shape.back() = l.outputs;
  context.set_output(DataType::kFloat32, shape);
}

class Lstm {
 public:
  explicit Lstm(const OpContext& context) : context_(context), l_(LstmLayout::of(context)) {
    if (l_.activation != Activation::TANH) Clamp::of(l_.activation);
    for (auto& gate : gates_) gate.resize(l_.cells);
    for (size_t i = 1; i < kOperands; ++i) {
      const Value* weights = context.optional_in(i);
      if (!weights || !weights->is_quantized()) continue;
      require(weights->data != nullptr, "its 8-bit weights must be constants");
      require_scales(*weights);
      dequantized_[i].resize(weights->size());
      HybridGrid::dequantize_weights(weights->data, *weights, dequantized_[i].data());
    }
  }

  void operator()() {
    for (int64_t n = 0; n < l_.batch; ++n) {
      float* output = context_.in(kOutputState).as<float>() + n * l_.outputs;
      float* cell = context_.in(kCellState).as<float>() + n * l_.cells;
      for (int64_t t = 0; t < l_.steps; ++t) {
        const int64_t row = l_.time_major ? t * l_.batch + n : n * l_.steps + t;
        step(context_.in().as<float>() + row * l_.inputs, output, cell);
        std::copy_n(output, l_.outputs, context_.out().as<float>() + row * l_.outputs);
      }
    }
  }

 private:
  const float* operand(size_t index) const {
    if (!dequantized_[index].empty()) return dequantized_[index].data();
    return context_.optional_in(index) ? context_.in(index).as<float>() : nullptr;
  }

  float activate(float x) const {
    return l_.activation == Activation::TANH ? std::tanh(x) : Clamp::of(l_.activation)(x);
  }
  static float clip(float x, float bound) { return bound > 0 ? Clamp{-bound, bound}(x) : x; }

  static void normalize(std::vector<float>& values, const float* gains) {
    const auto count = static_cast<float>(values.size());
    const float mean = std::accumulate(values.begin(), values.end(), 0.0F) / count;
    float variance = 0;
    for (const float value : values) variance += (value - mean) * (value - mean) / count;
    for (float& value : values) value = (value - mean) / std::sqrt(variance + 1e-8F) * *gains++;
  }

  void compute_gate(Gate gate, const float* x, const float* output, const float* cell) {
    std::vector<float>& values = gates_[gate];
    const float* peephole =
        gate == kCellGate ? nullptr : operand(kPeepholes + std::min<size_t>(gate, 2));
    const float* input_weights = operand(kInputWeights + gate);
    const float* recurrent_weights = operand(kRecurrentWeights + gate);
    const float* bias = operand(kBiases + gate);
    for (int64_t c = 0; c < l_.cells; ++c) {
      values[c] = FloatMath::dot(x, input_weights + c * l_.inputs, l_.inputs) +
                  FloatMath::dot(output, recurrent_weights + c * l_.outputs, l_.outputs) +
                  (peephole ? peephole[c] * cell[c] : 0);
    }
    if (const float* gains = operand(kLayerNorms + gate)) normalize(values, gains);
    for (int64_t c = 0; c < l_.cells; ++c) {
      const float sum = values[c] + bias[c];
      values[c] = gate == kCellGate ? activate(sum) : 1 / (1 + std::exp(-sum));
    }
  }

  void step(const float* x, float* output, float* cell) {
    const bool coupled = operand(kInputWeights) == nullptr;
    if (!coupled) compute_gate(kInputGate, x, output, cell);
    compute_gate(kForgetGate, x, output, cell);
    compute_gate(kCellGate, x, output, cell);
    for (int64_t c = 0; c < l_.cells; ++c) {
      const float forget = gates_[kForgetGate][c];
      cell[c] = clip(
          forget * cell[c] + (coupled ? 1 - forget : gates_[kInputGate][c]) * gates_[kCellGate][c],
          l_.cell_clip);
    }
    compute_gate(kOutputGate, x, output, cell);
    std::vector<float>& hidden = gates_[kOutputGate];
    for (int64_t c = 0; c < l_.cells; ++c) hidden[c] *= activate(cell[c]);
    const float* projection = operand(kProjection);
    const float* bias = operand(kProjectionBias);
    for (int64_t i = 0; i < l_.outputs; ++i) {
      output[i] = projection
                      ? clip(FloatMath::dot(hidden.data(), projection + i * l_.cells, l_.cells) +
                                 (bias ? bias[i] : 0),
                             l_.projection_clip)
                      : hidden[i];
    }
  }

  const OpContext& context_;
  LstmLayout l_;
  std::array<std::vector<float>, kGates> gates_;
  std::array<std::vector<float>, kOperands> dequantized_;
};

Kernel prepare_lstm(const OpContext& context) { return Lstm(context); }

}  // namespace

std::vector<OpDef> lstm_ops() {
  return {
      {Op::LSTM, infer_lstm, prepare_lstm},
      {Op::UNIDIRECTIONAL_SEQUENCE_LSTM, infer_lstm, prepare_lstm},
  };
}

}  // namespace pare
