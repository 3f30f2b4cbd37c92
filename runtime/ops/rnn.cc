// The basic recurrent cell, for one step, for sequences and for sequences in both directions:
// state = activation(weights * input + recurrent weights * state + bias).
#include "runtime/ops/recurrent.h"
#include "runtime/ops/registry.h"

namespace pare {
namespace {

enum Operand : size_t { kInput, kWeights, kRecurrentWeights, kBias, kState };
// Of the bidirectional op: the backward direction's own input, and weights that add it to both.
constexpr int kSecondInput = 9;
constexpr size_t kSecondInputWeights = 10;

struct RnnSettings {
  bool time_major = true;
  bool asymmetric = false;
  bool merges = false;

  static RnnSettings of(const OpContext& context) {
    if (context.node->op == Op::RNN)
      return {.asymmetric = context.options<fb::RnnOptions>().asymmetric_inputs()};
    if (context.node->op == Op::UNIDIRECTIONAL_SEQUENCE_RNN) {
      const auto& options = context.options<fb::SequenceRnnOptions>();
      return {options.time_major(), options.asymmetric_inputs()};
    }
    const auto& options = context.options<fb::BidirectionalRnnOptions>();
    return {options.time_major(), options.asymmetric_inputs(), options.merge_outputs()};
  }
};

SequenceLayout layout_of(const OpContext& context) {
  return SequenceLayout::of(context.in(), context.node->op != Op::RNN,
                            RnnSettings::of(context).time_major);
}

std::vector<Direction> directions_of(const OpContext& context) {
  if (context.node->op != Op::BIDIRECTIONAL_SEQUENCE_RNN) return {{context}};
  require(!context.optional_in(kSecondInputWeights),
          "weights for a second input are not supported");
  const bool merges = RnnSettings::of(context).merges;
  // Stock overlooks the second input unless time is the first axis.
  const bool has_second = context.optional_in(kSecondInput) && RnnSettings::of(context).time_major;
  const int input = has_second ? kSecondInput : 0;
  Direction backward = Direction::of(context, std::array{input, 5, 6, 7, 8}, merges ? 0 : 1);
  backward.is_backward = true;
  backward.first_column = merges ? context.in(kWeights).dim(0) : 0;
  return {{context}, backward};
}

void infer_rnn(const OpContext& whole) {
  std::vector<int32_t> widths;
  for (const Direction& direction : directions_of(whole)) {
    const OpContext& context = direction.context;
    const SequenceLayout layout = layout_of(context);
    const int32_t units = widths.emplace_back(context.in(kWeights).dim(0));
    require_type(context.in(), DataType::kFloat32, "the input");
    require(layout.steps == layout_of(whole).steps && layout.batch == layout_of(whole).batch,
            "its two inputs hold different sequences");
    require_real_weights(context.in(kWeights), {units, layout.inputs}, "the weights");
    require_real_weights(context.in(kRecurrentWeights), {units, units}, "the recurrent weights");
    require_type(context.in(kBias), DataType::kFloat32, "the bias");
    require(context.in(kBias).size() == units, "it needs one bias for each unit");
    require_state(context.in(kState), DataType::kFloat32, layout.batch, units);
  }
  set_sequence_outputs(whole, widths, RnnSettings::of(whole).merges);
}

Kernel prepare_direction(const Direction& direction) {
  const OpContext& context = direction.context;
  return [direction, layout = layout_of(context), asymmetric = RnnSettings::of(context).asymmetric,
          activation = CellActivation(context.node->activation()), &bias = context.in(kBias),
          &states = context.in(kState), weights = RealWeights(context.in(kWeights)),
          recurrent = RealWeights(context.in(kRecurrentWeights))]() mutable {
    const int64_t units = bias.size();
    direction.for_each_step<float>(layout, [&](int64_t sequence, const float* x, float* y) {
      float* state = states.as<float>() + sequence * units;
      std::copy_n(bias.as<float>(), units, y);
      weights.add_product(x, asymmetric, y);
      recurrent.add_product(state, asymmetric, y);
      for (int64_t i = 0; i < units; ++i) state[i] = y[i] = activation(y[i]);
    });
  };
}

Kernel prepare_rnn(const OpContext& context) {
  std::vector<Kernel> passes;
  for (const Direction& direction : directions_of(context))
    passes.push_back(prepare_direction(direction));
  return [passes] {
    for (const Kernel& pass : passes) pass();
  };
}

}  // namespace

std::vector<OpDef> rnn_ops() {
  return {
      {Op::RNN, infer_rnn, prepare_rnn},
      {Op::UNIDIRECTIONAL_SEQUENCE_RNN, infer_rnn, prepare_rnn},
      {Op::BIDIRECTIONAL_SEQUENCE_RNN, infer_rnn, prepare_rnn},
  };
}

}  // namespace pare
