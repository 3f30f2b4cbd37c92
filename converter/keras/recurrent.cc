// Runs cells over a sequence, with masks and state.
#include <algorithm>
#include <utility>

#include "converter/keras/call.h"
#include "converter/keras/cell.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

// Unrolled steps run on delegates as one piece, but each makes the file longer.
constexpr int32_t kMostUnrolledSteps = 64;

// What passes from one step to the next.
struct Carried {
  Wires states;
  Wire output;
};

struct Unwound {
  Carried last;
  // [batch, steps, ...]. Absent unless it was asked for.
  Wire outputs;
};

class Loop {
 public:
  // `mask` is [batch, steps], with 1 for data and 0 for padding, or absent.
  Loop(const Cell& cell, Wire mask, bool zeroes_masked, bool keeps_outputs)
      : cell_(cell),
        mask_(mask ? with_trailing_axes(mask, cell.projected.rank()) : mask),
        zeroes_masked_(zeroes_masked),
        keeps_outputs_(keeps_outputs) {}

  // Absent states start as zeros.
  Unwound run(Frame& frame, Wires states) const {
    const int32_t steps = cell_.projected.dim(1);
    require(steps != 0, "its sequence is empty");
    const bool unrolls = steps != kDynamic && steps <= kMostUnrolledSteps;
    const Wire zeros = fill(state_shape(unrolls), scalar(cell_.projected, 0));
    std::ranges::replace(states, Wire(), zeros);
    return unrolls ? unrolled(frame, {states, zeros}) : looped(frame, {states, zeros});
  }

  // With `may_broadcast`, one row stands for the whole batch.
  Wire state_shape(bool may_broadcast) const {
    const Wire x = cell_.projected;
    Wires sizes = {may_broadcast ? int_scalar(x, 1) : size_along(x, 0)};
    for (int axis = 2; axis + 1 < x.rank(); ++axis) sizes.push_back(size_along(x, axis));
    sizes.push_back(int_scalar(x, cell_.units));
    return pack(sizes, 0);
  }

 private:
  // A masked step keeps the states. Products with 0 and 1 are exact, and delegates take them.
  Carried step(Frame& frame, Wire x, Wire is_data, const Carried& old) const {
    const Wires fresh = cell_.step(frame, x, old.states);
    if (!is_data) return {fresh, fresh[0]};
    const Wire is_padding = 1 - is_data;
    Carried next;
    for (size_t i = 0; i < fresh.size(); ++i)
      next.states.push_back(fresh[i] * is_data + old.states[i] * is_padding);
    if (zeroes_masked_)
      next.output = fresh[0] * is_data;
    else
      next.output = old.output == old.states[0] ? next.states[0]
                                                : fresh[0] * is_data + old.output * is_padding;
    return next;
  }

  Unwound unrolled(Frame& frame, Carried carried) const {
    const Wires inputs = unpack(cell_.projected, 1);
    const Wires masks = mask_ ? unpack(mask_, 1) : Wires(inputs.size());
    require(masks.size() == inputs.size(), "its mask has {} steps, and its input {}", masks.size(),
            inputs.size());
    Wires outputs;
    for (size_t t = 0; t < inputs.size(); ++t) {
      carried = step(frame, inputs[t], masks[t], carried);
      outputs.push_back(carried.output);
    }
    return {carried, keeps_outputs_ ? pack(outputs, 1) : Wire()};
  }

  // The loop's values are the step, all outputs so far, the last output, and then the states.
  Unwound looped(Frame& outer, const Carried& first) const {
    enum Value : size_t { kStep, kOutputs, kOutput, kStates };
    const Wire steps = size_along(cell_.projected, 1);
    const Wire inputs = move_axis(cell_.projected, 1, 0);
    const Wire masks = mask_ ? move_axis(mask_, 1, 0) : Wire();
    const Wire unused = scalar(inputs, 0);
    Symbols initial = {
        {int_scalar(steps, 0)},
        {keeps_outputs_ ? fill(concat({reshape(steps, {1}), state_shape(false)}, 0), unused)
                        : unused},
        {mask_ ? first.output : unused}};
    for (const Wire& state : first.states) initial.push_back({state});
    const auto carried_in = [&](const Symbols& values) {
      Carried carried{.output = values[mask_ ? kOutput : kStates].wire};
      for (size_t i = kStates; i < values.size(); ++i) carried.states.push_back(values[i].wire);
      return carried;
    };
    const auto goes_on = [&](Frame& frame, const Symbols& values) {
      return Symbols{{less(values[kStep].wire, frame.import(steps))}};
    };
    const auto body = [&](Frame& frame, Symbols values) {
      const Wire t = values[kStep].wire;
      const Carried next =
          step(frame, gather(frame.import(inputs), t),
               masks ? gather(frame.import(masks), t) : Wire(), carried_in(values));
      values[kStep] = {t + 1};
      if (keeps_outputs_) {
        Wires start(next.output.rank() + 1, int_scalar(t, 0));
        start[0] = t;
        values[kOutputs] = {
            emit(Op::DYNAMIC_UPDATE_SLICE,
                 {values[kOutputs].wire, expand_dims(next.output, 0), pack(start, 0)})};
      }
      if (mask_) values[kOutput] = {next.output};
      for (size_t i = 0; i < next.states.size(); ++i) values[kStates + i] = {next.states[i]};
      return values;
    };
    const Symbols last = lower_to_while(outer, initial, goes_on, body);
    return {carried_in(last), keeps_outputs_ ? move_axis(last[kOutputs].wire, 0, 1) : Wire()};
  }

  const Cell& cell_;
  Wire mask_;
  bool zeroes_masked_;
  bool keeps_outputs_;
};

// What a recurrent layer is called on.
struct Sequence {
  Wire values;
  // The mask that the layer heeds, and the one that it may pass on.
  Wire mask;
  Wire own_mask;
  Wires initial_states;

  // Keras 2 lists the initial states after the input. Keras 3 hands a layer its input's mask only
  // if that is the call's one tensor.
  static Sequence of(const Call& c) {
    Flows inputs = c.inputs();
    require(!inputs.empty(), "it is called without an input");
    const Flows states = c.argument(1, "initial_state").flows();
    const bool loses_mask = c.since(kKeras3) && !states.empty() && c["mask"].flows().empty();
    if (inputs.size() == 1) inputs.insert(inputs.end(), states.begin(), states.end());
    Sequence sequence{cast(inputs[0].value, DataType::kFloat32), loses_mask ? Wire() : c.mask(),
                      c.since(kRecurrentDropsMask) ? Wire() : c.mask()};
    for (size_t i = 1; i < inputs.size(); ++i) sequence.initial_states.push_back(inputs[i].value);
    return sequence;
  }
};

Context::KeptState& kept_state(const Call& c, size_t number, Wire shape) {
  Context& context = c.context;
  if (const auto known = context.state.find({&c.layer, number}); known != context.state.end())
    return known->second;
  require(shape.is_constant(),
          "it is stateful, so its input needs a fixed batch size. Give that with --input");
  const std::string name = fmt::format("{}/state{}", c.layer.name, context.state.size());
  const State variable = context.initializer.variable(
      context.frame.builder(), name, Array::filled(DataType::kFloat32, ints_of(shape), 0));
  return context.state
      .try_emplace({&c.layer, number}, Context::KeptState{variable, variable.read()})
      .first->second;
}

// The cells of a stack follow each other within a step. Each can as well take the whole sequence in
// its turn.
std::vector<const Layer*> cells_of(const Layer& layer) {
  if (layer.class_name != "RNN") return {&layer};
  const Layer& cell = layer.part("cell");
  std::vector<const Layer*> cells;
  for (const Layer::Part& part : cell.parts) cells.push_back(part.layer.get());
  return cell.class_name == "StackedRNNCells" && !cells.empty() ? cells : std::vector{&cell};
}

// The output, and then the last states. Each has its batch first and its channels last.
Wires run_cells(const Call& c, const Sequence& sequence, bool zeroes_masked) {
  const bool backwards = c.flag("go_backwards");
  const bool is_stateful = c.flag("stateful");
  require(!is_stateful || sequence.initial_states.empty(),
          "it is stateful, and is given an initial state too. {}", kExportRemedy);
  Wire x = backwards ? flipped(sequence.values, 1) : sequence.values;
  Wire mask = sequence.mask ? cast(sequence.mask, DataType::kFloat32) : Wire();
  if (mask && backwards) mask = flipped(mask, 1);
  const std::vector<const Layer*> cells = cells_of(c.layer);
  Wires results = {Wire()};
  for (const Layer* layer : cells) {
    const Arguments none;
    const Call inner(c.context, *layer, none);
    const Call& call = layer == &c.layer ? c : inner;
    const Cell cell = make_cell(call, x);
    const Loop loop(cell, mask, zeroes_masked, c.flag("return_sequences") || layer != cells.back());
    Wires states(cell.state_count);
    for (size_t i = 0; i < states.size(); ++i) {
      const size_t place = results.size() - 1 + i;
      require(sequence.initial_states.empty() || place < sequence.initial_states.size(),
              "it is given too few initial states");
      if (!sequence.initial_states.empty()) states[i] = sequence.initial_states[place];
      if (is_stateful) states[i] = kept_state(call, i, loop.state_shape(false)).value;
    }
    const Unwound unwound = loop.run(c.context.frame, states);
    for (size_t i = 0; is_stateful && i < states.size(); ++i)
      kept_state(call, i, {}).value = unwound.last.states[i];
    results[0] = x = unwound.outputs ? unwound.outputs : unwound.last.output;
    results.insert(results.end(), unwound.last.states.begin(), unwound.last.states.end());
    if (layer != &c.layer) inner.require_all_read();
  }
  if (!c.flag("return_state")) results.resize(1);
  return results;
}

// The same in the layer's own layout.
Wires run_layer(const Call& c, Sequence sequence, bool zeroes_masked) {
  const bool is_time_major = c.flag("time_major");
  if (is_time_major) sequence.values = move_axis(sequence.values, 0, 1);
  if (is_time_major && sequence.mask) sequence.mask = move_axis(sequence.mask, 0, 1);
  if (c.channels_first()) sequence.values = move_axis(sequence.values, 2, -1);
  for (Wire& state : sequence.initial_states) state = c.channels_last(state);
  Wires results = run_cells(c, sequence, zeroes_masked);
  for (size_t i = 0; i < results.size(); ++i) {
    const bool is_sequence = i == 0 && c.flag("return_sequences");
    if (c.channels_first()) results[i] = move_axis(results[i], -1, is_sequence ? 2 : 1);
    if (is_sequence && is_time_major) results[i] = move_axis(results[i], 0, 1);
  }
  return results;
}

Results lower_recurrent(const Call& c) {
  const Sequence sequence = Sequence::of(c);
  Results results = run_layer(c, sequence, c.flag("zero_output_for_mask"));
  if (c.flag("return_sequences")) results.flows[0].mask = sequence.own_mask;
  return results;
}

Wires merged(const Setting& mode, Wire forward, Wire backward) {
  if (mode.is_null()) return {forward, backward};
  if (mode.is("concat")) return {concat({forward, backward}, forward.rank() - 1)};
  if (mode.is("mul")) return {forward * backward};
  require(mode.is("sum") || mode.is("ave"), "its merge_mode is unknown");
  return {mode.is("sum") ? forward + backward : (forward + backward) * 0.5};
}

Results lower_bidirectional(const Call& c) {
  const Sequence sequence = Sequence::of(c);
  const Setting& inner = c.layer.part("forward_layer").config;
  const bool gives_sequences = inner["return_sequences"].is_true();
  const auto half = [&](std::string_view attribute, size_t number) {
    Sequence own = sequence;
    const auto count = std::ssize(sequence.initial_states) / 2;
    const auto first = sequence.initial_states.begin() + static_cast<ptrdiff_t>(number) * count;
    own.initial_states.assign(first, first + count);
    const Arguments none;
    const Call call(c.context, c.layer.part(attribute), none);
    call.ignore("zero_output_for_mask");
    Wires results = run_layer(call, own, gives_sequences);
    call.require_all_read();
    return results;
  };
  const Wires forward = half("forward_layer", 0);
  const Wires backward = half("backward_layer", 1);
  const Wire aligned =
      gives_sequences ? flipped(backward[0], inner["time_major"].is_true() ? 0 : 1) : backward[0];
  Flows results;
  for (const Wire& output : merged(c["merge_mode"], forward[0], aligned))
    results.push_back({output, gives_sequences ? sequence.own_mask : Wire()});
  for (const Wires* side : {&forward, &backward}) {
    for (size_t i = 1; i < side->size(); ++i) results.push_back({(*side)[i]});
  }
  return results;
}

// A cell that a model calls itself takes one step. It gives its output, and then its states.
Results lower_one_step(const Call& c) {
  Wires states;
  for (const Flow& state : c.argument(1, "states").flows()) states.push_back(state.value);
  const Cell cell = make_cell(c, expand_dims(c.real(), 1));
  require(states.size() == cell.state_count, "it needs {} state(s)", cell.state_count);
  Wires results = cell.step(c.context.frame, squeeze(cell.projected, 1), states);
  results.insert(results.begin(), Wire(results[0]));
  return results;
}

}  // namespace

std::vector<Kind> recurrent_layers() {
  return {
      {"SimpleRNN LSTM GRU ConvLSTM1D ConvLSTM2D ConvLSTM3D", lower_recurrent, Mask::kOwn,
       cell_slots},
      {"RNN", lower_recurrent},
      {"Bidirectional", lower_bidirectional},
      {"SimpleRNNCell LSTMCell GRUCell", lower_one_step, Mask::kOwn, cell_slots},
      {"StackedRNNCells",
       [](const Call&) -> Results {
         fail("it converts only inside an RNN layer. {}", kExportRemedy);
       }},
  };
}

}  // namespace pare::keras
