// The fused LSTM ops, and their kernel for float activations with float or 8-bit weights.
#include "runtime/ops/lstm.h"

#include <Eigen/Core>
#include <cmath>
#include <numeric>

#include "runtime/ops/registry.h"

namespace pare {
namespace lstm {
namespace {

// The bidirectional op has each direction's weights, then each one's state, and no layer norms.
constexpr int kBackwardWeights = 18;
constexpr int kForwardState = 35;
constexpr int kBackwardState = 37;
// The backward direction's own input, and weights that add it to both.
constexpr int kSecondInput = 39;
constexpr size_t kSecondInputWeights = 40;

bool merges_outputs(const OpContext& context) {
  return context.node->op == Op::BIDIRECTIONAL_SEQUENCE_LSTM &&
         context.options<fb::BidirectionalLstmOptions>().merge_outputs();
}

Direction direction_of(const OpContext& context, int input, int weights, int state, size_t output) {
  std::array<int, kCellState + 1> places = {input};
  std::iota(&places[kInputWeights], &places[kOutputState], weights);
  places[kOutputState] = state;
  places[kCellState] = state + 1;
  return Direction::of(context, places, output);
}

std::vector<Direction> directions_of(const OpContext& context) {
  if (context.node->op != Op::BIDIRECTIONAL_SEQUENCE_LSTM) return {{context}};
  require_type(context.in(), DataType::kFloat32, "the input");
  require(!context.optional_in(kSecondInputWeights + kForgetGate),
          "weights for a second input are not supported");
  const bool merges = merges_outputs(context);
  const Direction forward = direction_of(context, 0, kInputWeights, kForwardState, 0);
  Direction backward = direction_of(context, context.optional_in(kSecondInput) ? kSecondInput : 0,
                                    kBackwardWeights, kBackwardState, merges ? 0 : 1);
  backward.is_backward = true;
  backward.first_column = merges ? Layout::of(forward.context).outputs : 0;
  return {forward, backward};
}

void check_operands(const OpContext& context, const Layout& l) {
  const bool is_integer = context.in().type == DataType::kInt8;
  const auto check = [&](size_t operand, const Shape& shape, DataType integer_type, bool required) {
    const Value* value = required ? &context.in(operand) : context.optional_in(operand);
    if (!value) return;
    const bool has_type = is_integer ? value->type == integer_type
                                     : value->type == DataType::kFloat32 || value->is_quantized();
    require(has_type && are_compatible(value->shape, shape),
            "operand {} has the wrong shape or type", operand);
  };
  for (const Gate gate : {kInputGate, kForgetGate, kCellGate, kOutputGate}) {
    const bool exists = gate != kInputGate || context.optional_in(kInputWeights);
    check(kInputWeights + gate, {l.cells, l.inputs}, DataType::kInt8, exists);
    check(kRecurrentWeights + gate, {l.cells, l.outputs}, DataType::kInt8, exists);
    check(kBiases + gate, {l.cells}, DataType::kInt32, exists);
    check(kLayerNorms + gate, {l.cells}, DataType::kInt16, false);
    check(peephole_of(gate), {l.cells}, DataType::kInt16, false);
  }
  check(kProjection, {l.outputs, l.cells}, DataType::kInt8, l.outputs != l.cells);
  check(kProjectionBias, {l.outputs}, DataType::kInt32, false);
  require_state(context.in(kOutputState), context.in().type, l.batch, l.outputs);
  require_state(context.in(kCellState), is_integer ? DataType::kInt16 : DataType::kFloat32, l.batch,
                l.cells);
}

void infer_lstm(const OpContext& whole) {
  if (whole.in().type != DataType::kInt8) require_type(whole.in(), DataType::kFloat32, "the input");
  const Layout first = Layout::of(whole);
  std::vector<int32_t> widths;
  for (const Direction& direction : directions_of(whole)) {
    const Layout layout = Layout::of(direction.context);
    require(layout.steps == first.steps && layout.batch == first.batch &&
                direction.context.in().type == whole.in().type,
            "its two inputs hold different sequences");
    check_operands(direction.context, layout);
    widths.push_back(layout.outputs);
  }
  set_sequence_outputs(whole, widths, merges_outputs(whole));
}

class FloatLstm {
 public:
  explicit FloatLstm(const Direction& direction)
      : direction_(direction),
        l_(Layout::of(direction.context)),
        activation_(direction.context.node->activation()) {
    if (activation_ != Activation::TANH) Clamp::of(activation_);
    for (auto& gate : gates_) gate.setZero(l_.cells);
    for (size_t i = 1; i < kOperands; ++i) {
      if (const Value* weights = direction.context.optional_in(i)) operands_[i].emplace(*weights);
    }
  }

  void operator()() {
    const OpContext& context = direction_.context;
    direction_.for_each_step<float>(l_, [&](int64_t n, const float* x, float* y) {
      Eigen::Map<Eigen::ArrayXf> output(context.in(kOutputState).as<float>() + n * l_.outputs,
                                        l_.outputs);
      Eigen::Map<Eigen::ArrayXf> cell(context.in(kCellState).as<float>() + n * l_.cells, l_.cells);
      step(x, output, cell);
      std::copy_n(output.data(), l_.outputs, y);
    });
  }

 private:
  using Vector = Eigen::Ref<Eigen::ArrayXf>;

  const float* operand(size_t index) const {
    return operands_[index] ? operands_[index]->data() : nullptr;
  }

  Eigen::Map<const Eigen::ArrayXf> per_cell(size_t index) const {
    return {operand(index), l_.cells};
  }

  void activate(Eigen::ArrayXf& values) const {
    if (activation_ == Activation::TANH) {
      values = values.tanh();
    } else {
      values = values.unaryExpr(Clamp::of(activation_));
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
    const size_t peephole = peephole_of(gate);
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

  Direction direction_;
  Layout l_;
  Activation activation_;
  std::array<Eigen::ArrayXf, kGates> gates_;
  std::array<std::optional<RealWeights>, kOperands> operands_;
};

Kernel prepare_lstm(const OpContext& context) {
  if (context.in().type == DataType::kInt8) return prepare_integer(context);
  const std::vector<Direction> directions = directions_of(context);
  return [passes = std::vector<FloatLstm>(directions.begin(), directions.end())]() mutable {
    for (FloatLstm& pass : passes) pass();
  };
}

}  // namespace

Layout Layout::of(const OpContext& context) {
  const Value& recurrent = context.in(kRecurrentWeights + kOutputGate);
  const auto with = [&](const auto& options, bool is_sequence, bool time_major) {
    return Layout{SequenceLayout::of(context.in(), is_sequence, time_major), options.cell_clip(),
                  options.projection_clip(), recurrent.dim(0), recurrent.dim(1)};
  };
  const auto& single = context.options<fb::LstmOptions>();
  const auto& sequence = context.options<fb::SequenceLstmOptions>();
  const auto& both_ways = context.options<fb::BidirectionalLstmOptions>();
  require(single.kernel() == 0 && !sequence.diagonal_recurrence(),
          "only the full kind of cell is supported");
  if (context.node->op == Op::LSTM) return with(single, false, true);
  return context.node->op == Op::UNIDIRECTIONAL_SEQUENCE_LSTM
             ? with(sequence, true, sequence.time_major())
             : with(both_ways, true, both_ways.time_major());
}

}  // namespace lstm

std::vector<OpDef> lstm_ops() {
  return {
      {Op::LSTM, lstm::infer_lstm, lstm::prepare_lstm},
      {Op::UNIDIRECTIONAL_SEQUENCE_LSTM, lstm::infer_lstm, lstm::prepare_lstm},
      {Op::BIDIRECTIONAL_SEQUENCE_LSTM, lstm::infer_lstm, lstm::prepare_lstm},
  };
}

}  // namespace pare
