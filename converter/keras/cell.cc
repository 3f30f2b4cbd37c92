#include "converter/keras/cell.h"

namespace pare::keras {
namespace {

// A layer keeps the weights of the cell that it makes under that attribute.
std::string prefix_of(const Layer& layer) {
  return layer.class_name.ends_with("Cell") ? "" : "cell/";
}

struct Weights {
  Wire kernel;
  Wire recurrent;
  Wire bias;

  static Weights of(const Call& c) {
    const std::string prefix = prefix_of(c.layer);
    return {c.weight(prefix + "kernel"), c.weight(prefix + "recurrent_kernel"),
            c.weight(prefix + "bias")};
  }
};

Wire dense(Wire x, Wire kernel, Wire bias) {
  return fully_connected(x, transpose(kernel, {1, 0}), bias);
}

Wire activated(const Call& c, Wire x) { return activate(c.context, c["activation"], x); }
Wire gate(const Call& c, Wire x) { return activate(c.context, c["recurrent_activation"], x); }

Cell simple_cell(const Call& c, Wire sequence, const Weights& w) {
  const Wire recurrent = transpose(w.recurrent, {1, 0});
  return {dense(sequence, w.kernel, w.bias), recurrent.dim(1), 1,
          [&c, recurrent](Frame& frame, Wire x, const Wires& state) {
            return Wires{activated(c, x + fully_connected(state[0], frame.import(recurrent)))};
          }};
}

// The gates are in the order input, forget, cell, output.
Wires lstm_states(const Call& c, Wire sums, Wire cell) {
  const Wires gates = split(sums, sums.rank() - 1, 4);
  const Wire next = gate(c, gates[1]) * cell + gate(c, gates[0]) * activated(c, gates[2]);
  return {gate(c, gates[3]) * activated(c, next), next};
}

Cell lstm_cell(const Call& c, Wire sequence, const Weights& w) {
  const Wire recurrent = transpose(w.recurrent, {1, 0});
  return {dense(sequence, w.kernel, w.bias), recurrent.dim(1), 2,
          [&c, recurrent](Frame& frame, Wire x, const Wires& state) {
            return lstm_states(c, x + fully_connected(state[0], frame.import(recurrent)), state[1]);
          }};
}

Cell convolutional_lstm_cell(const Call& c, Wire sequence, const Weights& w) {
  std::vector<Operand> sizes = sizes_of(sequence, 1, sequence.rank());
  sizes[0] = -1;
  Wire frames = convolved(c, reshape_to_sizes(sequence, sizes), w.kernel);
  if (w.bias) frames = frames + w.bias;
  sizes = sizes_of(sequence, 0, 2);
  std::ranges::copy(sizes_of(frames, 1, frames.rank()), std::back_inserter(sizes));
  const Ints ones(sequence.rank() - 3, 1);
  return {reshape_to_sizes(frames, sizes), w.recurrent.dim(-2), 2,
          [&c, recurrent = w.recurrent, ones](Frame& frame, Wire x, const Wires& state) {
            return lstm_states(
                c, x + convolve(state[0], frame.import(recurrent), {Padding::SAME, ones, ones}),
                state[1]);
          }};
}

Wire gru_state(Wire update, Wire old, Wire candidate) {
  return candidate + update * (old - candidate);
}

// The gates are in the order update, reset, candidate. With `reset_after`, the reset gate scales
// the state's product, which has a bias of its own. Otherwise it scales the state before that.
Cell gru_cell(const Call& c, Wire sequence, const Weights& w) {
  const Wire recurrent = transpose(w.recurrent, {1, 0});
  const int32_t units = recurrent.dim(1);
  if (c.flag("reset_after")) {
    const Wire own_bias = w.bias ? pick(w.bias, 0, 1) : Wire();
    return {dense(sequence, w.kernel, w.bias ? pick(w.bias, 0, 0) : Wire()), units, 1,
            [&c, recurrent, own_bias](Frame& frame, Wire x, const Wires& state) {
              const Wires in = split(x, 1, 3);
              const Wires own = split(
                  fully_connected(state[0], frame.import(recurrent), frame.import(own_bias)), 1, 3);
              const Wire candidate = activated(c, in[2] + gate(c, in[1] + own[1]) * own[2]);
              return Wires{gru_state(gate(c, in[0] + own[0]), state[0], candidate)};
            }};
  }
  const Wire for_gates = slice(recurrent, 0, 0, 2 * units);
  const Wire for_candidate = slice(recurrent, 0, 2 * units);
  return {dense(sequence, w.kernel, w.bias), units, 1,
          [&c, for_gates, for_candidate](Frame& frame, Wire x, const Wires& state) {
            const Wires in = split(x, 1, 3);
            const Wires own = split(fully_connected(state[0], frame.import(for_gates)), 1, 2);
            const Wire kept = gate(c, in[1] + own[1]) * state[0];
            const Wire candidate =
                activated(c, in[2] + fully_connected(kept, frame.import(for_candidate)));
            return Wires{gru_state(gate(c, in[0] + own[0]), state[0], candidate)};
          }};
}

}  // namespace

Cell make_cell(const Call& c, Wire sequence) {
  const std::string& name = c.layer.class_name;
  require(c.layer.kind && c.layer.kind->slots == cell_slots, "{} is no recurrent cell",
          c.layer.describe());
  c.ignore("activation recurrent_activation");
  const Weights weights = Weights::of(c);
  if (name.starts_with("ConvLSTM")) return convolutional_lstm_cell(c, sequence, weights);
  require(sequence.rank() == 3, "its input must have three axes, and has the shape {}",
          to_string(sequence.shape()));
  if (name.starts_with("LSTM")) return lstm_cell(c, sequence, weights);
  return name.starts_with("GRU") ? gru_cell(c, sequence, weights)
                                 : simple_cell(c, sequence, weights);
}

Slots cell_slots(const Layer& layer) {
  const std::string prefix = prefix_of(layer);
  return {{prefix + "kernel"}, {prefix + "recurrent_kernel"}, {prefix + "bias", has_bias(layer)}};
}

}  // namespace pare::keras
