// The fused LSTM ops, for float activations with float or 8-bit weights.
#include <Eigen/Core>
#include <cmath>

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/hybrid_grid.h"
#include "runtime/ops/registry.h"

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
    for (auto& gate : gates_) gate.setZero(l_.cells);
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
      Eigen::Map<Eigen::ArrayXf> output(context_.in(kOutputState).as<float>() + n * l_.outputs,
                                        l_.outputs);
      Eigen::Map<Eigen::ArrayXf> cell(context_.in(kCellState).as<float>() + n * l_.cells, l_.cells);
      for (int64_t t = 0; t < l_.steps; ++t) {
        const int64_t row = l_.time_major ? t * l_.batch + n : n * l_.steps + t;
        step(context_.in().as<float>() + row * l_.inputs, output, cell);
        std::copy_n(output.data(), l_.outputs, context_.out().as<float>() + row * l_.outputs);
      }
    }
  }

 private:
  using Vector = Eigen::Ref<Eigen::ArrayXf>;

  const float* operand(size_t index) const {
    if (!dequantized_[index].empty()) return dequantized_[index].data();
    return context_.optional_in(index) ? context_.in(index).as<float>() : nullptr;
  }

  Eigen::Map<const Eigen::ArrayXf> per_cell(size_t index) const {
    return {operand(index), l_.cells};
  }

  void activate(Eigen::ArrayXf& values) const {
    if (l_.activation == Activation::TANH) {
      values = values.tanh();
    } else {
      values = values.unaryExpr(Clamp::of(l_.activation));
    }
  }
  static void clip(Vector values, float bound) {
    if (bound > 0) values = values.unaryExpr(Clamp{-bound, bound});
  }

  // Adds a matrix operand times `x`.
  void add_product(Vector sums, size_t index, const float* x, int32_t depth) const {
    using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    sums.matrix().noalias() += Eigen::Map<const Matrix>(operand(index), sums.size(), depth) *
                               Eigen::Map<const Eigen::VectorXf>(x, depth);
  }

  void compute_gate(Gate gate, const float* x, Vector output, Vector cell) {
    Eigen::ArrayXf& values = gates_[gate];
    values.setZero();
    add_product(values, kInputWeights + gate, x, l_.inputs);
    add_product(values, kRecurrentWeights + gate, output.data(), l_.outputs);
    const size_t peephole = kPeepholes + std::min<size_t>(gate, 2);
    if (gate != kCellGate && operand(peephole)) values += per_cell(peephole) * cell;
    if (operand(kLayerNorms + gate)) {
      values -= values.mean();
      values *= per_cell(kLayerNorms + gate) / std::sqrt(values.square().mean() + 1e-8F);
    }
    values += per_cell(kBiases + gate);
    if (gate == kCellGate) return activate(values);
    values = 1 / (1 + (-values).exp());
  }

  void step(const float* x, Vector output, Vector cell) {
    compute_gate(kForgetGate, x, output, cell);
    compute_gate(kCellGate, x, output, cell);
    if (operand(kInputWeights)) {
      compute_gate(kInputGate, x, output, cell);
    } else {
      gates_[kInputGate] = 1 - gates_[kForgetGate];
    }
    cell = gates_[kForgetGate] * cell + gates_[kInputGate] * gates_[kCellGate];
    clip(cell, l_.cell_clip);
    compute_gate(kOutputGate, x, output, cell);
    Eigen::ArrayXf& hidden = gates_[kCellGate] = cell;
    activate(hidden);
    hidden *= gates_[kOutputGate];
    if (!operand(kProjection)) {
      output = hidden;
      return;
    }
    output.setZero();
    if (const float* bias = operand(kProjectionBias)) std::copy_n(bias, l_.outputs, output.data());
    add_product(output, kProjection, hidden.data(), l_.cells);
    clip(output, l_.projection_clip);
  }

  const OpContext& context_;
  LstmLayout l_;
  std::array<Eigen::ArrayXf, kGates> gates_;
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
