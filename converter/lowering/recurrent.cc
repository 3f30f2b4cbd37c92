// The fused cells of tf.contrib.rnn, spelled out.
#include "converter/lowering/call.h"

namespace pare {
namespace {

Wire sigmoid(Wire x) { return unary(Op::LOGISTIC, x); }
Wire dense(Wire x, Wire h, Wire weights, Wire bias) {
  return matmul(concat({x, h}, 1), weights) + bias;
}

// The outputs of an LSTM block, in order.
enum LstmOutput : size_t {
  kInputGate,
  kCell,
  kForgetGate,
  kOutputGate,
  kCandidate,
  kSquashedCell,
  kHidden,
  kLstmOutputs
};

// `parameters` are the weights, three peepholes and the bias.
Wires lstm_step(const Call& c, Wire x, Wire cell, Wire hidden, const Wires& parameters) {
  require(parameters.size() == 5, "it has the wrong number of inputs");
  const bool is_second_version = c.op() == "BlockLSTMV2";
  const float clip = c.attr.real("cell_clip", is_second_version ? 0 : 3);
  const auto peek = [&](Wire gate, Wire state, size_t peephole) {
    return c.attr.flag("use_peephole") ? gate + state * parameters[peephole] : gate;
  };
  Wires gates = split(dense(x, hidden, parameters[0], parameters[4]), 1, 4);
  if (is_second_version) std::swap(gates[1], gates[2]);

  Wires y(kLstmOutputs);
  y[kInputGate] = sigmoid(peek(gates[0], cell, 1));
  y[kCandidate] = unary(Op::TANH, gates[1]);
  y[kForgetGate] =
      sigmoid(peek(gates[2] + c.attr.real("forget_bias", is_second_version ? 0 : 1), cell, 2));
  y[kCell] = y[kCandidate] * y[kInputGate] + cell * y[kForgetGate];
  if (clip > 0) y[kCell] = minimum(maximum(y[kCell], -clip), clip);
  y[kOutputGate] = sigmoid(peek(gates[3], y[kCell], 3));
  y[kSquashedCell] = unary(Op::TANH, y[kCell]);
  y[kHidden] = y[kSquashedCell] * y[kOutputGate];
  return y;
}

// The loop's state is the step, the cell, the hidden values, and one list for each output.
Lowered lower_block_lstm(const Call& c) {
  constexpr size_t kFirstList = 3;
  const Wire steps = c.index(0);
  Symbols initial = {{scalar(steps, 0)}, {c[2]}, {c[3]}};
  initial.resize(kFirstList + kLstmOutputs, symbol_of({.size = size_along(c[1], 0)}));
  const auto goes_on = [&](Frame& frame, const Symbols& state) {
    return Symbols{{less(state[0].tensor(), frame.import(steps))}};
  };
  const auto step = [&](Frame& frame, const Symbols& state) {
    Wires parameters = c.tensors(4);
    for (Wire& parameter : parameters) parameter = frame.import(parameter);
    const Wire time = state[0].tensor();
    const Wires y = lstm_step(c, TensorList::of_rows(frame.import(c[1])).read(time),
                              state[1].tensor(), state[2].tensor(), parameters);
    Symbols next = {{time + 1}, {y[kCell]}, {y[kHidden]}};
    for (size_t i = 0; i < kLstmOutputs; ++i)
      next.push_back(symbol_of(state[kFirstList + i].as_list().written(time, y[i])));
    return next;
  };
  const Symbols finals = lower_loop(c.frame, initial, goes_on, step);
  Wires outputs;
  for (size_t i = 0; i < kLstmOutputs; ++i)
    outputs.push_back(finals[kFirstList + i].as_list().stacked(c[2]));
  return outputs;
}

Lowered lower_gru_cell(const Call& c) {
  const Wire hidden = c[1];
  const Wires gates = split(sigmoid(dense(c[0], hidden, c[2], c[4])), 1, 2);
  const Wire candidate = unary(Op::TANH, dense(c[0], hidden * gates[0], c[3], c[5]));
  return Wires{gates[0], gates[1], candidate, gates[1] * (hidden - candidate) + candidate};
}

}  // namespace

std::vector<Rule> recurrent_rules() {
  return {
      {"LSTMBlockCell",
       [](const Call& c) -> Lowered { return lstm_step(c, c[0], c[1], c[2], c.tensors(3)); }},
      {"BlockLSTM BlockLSTMV2", lower_block_lstm},
      {"GRUBlockCell", lower_gru_cell},
  };
}

}  // namespace pare
