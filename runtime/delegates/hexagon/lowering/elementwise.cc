#include <algorithm>

#include "runtime/delegates/hexagon/lowering/families.h"
#include "runtime/delegates/hexagon/lowering/sweeps.h"
#include "runtime/ops/unary.h"

namespace pare::hexagon {
namespace {

// The opcode and the arithmetic. The caller adds the grid.
Sweep combining(const OpContext& context) {
  BinaryParameters binary{{zero_point_of(context.in(0)), zero_point_of(context.in(1))}};
  const auto ending_in = [&](Opcode opcode, const Requantizer& output) {
    binary.scale = scale_of(output.multiplier);
    binary.range = range_of(output, context.out().type);
    return Sweep{.opcode = opcode, .with = {.binary = binary}};
  };
  const auto at_common_scale = [&](Opcode opcode) {
    const CommonScale scale = CommonScale::of(context);
    binary.left_shift = scale.a.left_shift;
    binary.operand_scales[0] = scale_of(scale.a.multiplier);
    binary.operand_scales[1] = scale_of(scale.b.multiplier);
    return ending_in(opcode, scale.output);
  };
  switch (context.node->op) {
    case Op::ADD:
      return at_common_scale(Opcode::kAdd);
    case Op::SUB:
      return at_common_scale(Opcode::kSubtract);
    case Op::SQUARED_DIFFERENCE:
      return at_common_scale(Opcode::kSquaredDifference);
    case Op::MUL:
      return ending_in(Opcode::kMultiply, product_requantizer(context));
    case Op::PRELU: {
      const PreluRequantizers requantizers = PreluRequantizers::of(context);
      binary.positive_scale = scale_of(requantizers.positive.multiplier);
      return ending_in(Opcode::kPrelu, requantizers.negative);
    }
    default:
      return {context.node->op == Op::MINIMUM ? Opcode::kMinimum : Opcode::kMaximum};
  }
}

// Whether broadcasting only repeats the whole operand, as it does a value for each channel.
bool repeats_whole(const Value& operand, const Value& output) {
  const auto leading = std::ranges::find_if(operand.shape, [](int32_t size) { return size > 1; });
  return operand.size() < output.size() &&
         std::equal(leading, operand.shape.end(),
                    output.shape.end() - (operand.shape.end() - leading));
}

}  // namespace

void lower_unary(ProgramBuilder& program, const OpContext& context) {
  const Node& node = *context.node;
  const Place input = program.place_of(node.inputs[0]);
  look_up(program,
          node.op == Op::QUANTIZE ? requantization_table(context.in(), context.out())
                                  : unary_table(context),
          context.in(), input, context.out(), program.place_of(node.outputs[0]));
}

// The output is cut into rows of several vectors. An operand that repeats is written out to the
// length of one row, and any other that is broadcast is written out in full.
void lower_binary(ProgramBuilder& program, const OpContext& context) {
  constexpr int64_t kRowBytes = 16 * kVectorBytes;
  const Value& y = context.out();
  int64_t row = y.size();
  for (const Value* x : context.inputs) {
    if (repeats_whole(*x, y)) row = std::min(row, round_up(kRowBytes, x->size()));
  }
  Sweep grid = combining(context);
  grid.views = {{program.place_of(context.node->outputs[0]), {row}}};
  for (size_t i = 0; i < context.inputs.size(); ++i) {
    const Value& x = context.in(i);
    const Place given = program.place_of(context.node->inputs[i]);
    View& view = grid.views.emplace_back(View{given, {row}});
    if (repeats_whole(x, y)) {
      view.steps = {0};
      if (x.size() == row) continue;
      view.place = program.temporary(row);
      copy(program, {to_dimension(row / x.size()), to_dimension(x.size())}, {given, {0, 1}},
           {view.place, {x.size(), 1}});
    } else if (x.size() < y.size()) {
      view.place = program.temporary(y.size());
      copy(program, y.shape, {given, broadcast_strides(x.shape, y.shape)},
           {view.place, strides_of(y.shape)});
    }
  }
  const int64_t rows = y.size() / row;
  grid.counts = {rows};
  grid.length = row;
  sweep(program, grid);
  for (View& view : grid.views) view.place.offset += rows * view.steps[0];
  grid.counts = {1};
  grid.length = y.size() % row;
  sweep(program, grid);
}

}  // namespace pare::hexagon
