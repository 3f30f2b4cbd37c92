// Ops that move values, and resizing.
#include "runtime/delegates/hexagon/lowering/families.h"
#include "runtime/delegates/hexagon/lowering/sweeps.h"
#include "runtime/ops/join.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/slice.h"

namespace pare::hexagon {
namespace {

static_assert(ResizeAxis::kWeightOne == 1 << ResizeTap::kWeightBits);

View dense_view(ProgramBuilder& program, TensorId tensor) {
  return {program.place_of(tensor), strides_of(program.graph().value(tensor).shape)};
}

// Calls visit(part, region, the part's steps, its view of the whole) for each part of a seam.
template <typename Visit>
void for_each_part(ProgramBuilder& program, const OpContext& context, TensorId whole,
                   const std::vector<TensorId>& parts, const Visit& visit) {
  const Value& joined = program.graph().value(whole);
  const int32_t rows = to_dimension(element_count(joined.shape, 0, seam_axis(context)));
  View view{program.place_of(whole), {joined.size() / rows, 1}};
  for (const TensorId part : parts) {
    const int32_t run = to_dimension(program.graph().value(part).size() / rows);
    visit(part, Shape{rows, run}, Strides{run, 1}, view);
    view.place.offset += run;
  }
}

// Along each axis the output is a reversed piece, the whole input and another reversed piece.
void mirror(ProgramBuilder& program, const OpContext& context, size_t axis, const Shape& region,
            const View& from, const View& to) {
  if (axis == region.size()) return copy(program, region, from, to);
  const Shape amounts = context.shape_operand(1);
  const int32_t skipped = context.options<fb::MirrorPadOptions>().repeats_edge() ? 0 : 1;
  const auto add_piece = [&](int32_t count, int32_t source, int32_t direction, int32_t target) {
    if (count == 0) return;
    Shape piece = region;
    piece[axis] = count;
    View reading{from.place + source * from.steps[axis], from.steps};
    reading.steps[axis] *= direction;
    mirror(program, context, axis + 1, piece, reading,
           {to.place + target * to.steps[axis], to.steps});
  };
  const int32_t before = amounts[2 * axis];
  const int32_t size = region[axis];
  add_piece(before, before - 1 + skipped, -1, 0);
  add_piece(size, 0, 1, before);
  add_piece(amounts[2 * axis + 1], size - 1 - skipped, -1, before + size);
}

}  // namespace

void lower_reshape(ProgramBuilder& program, const OpContext& context) {
  const Place input = program.place_of(context.node->inputs[0]);
  const TensorId output = context.node->outputs[0];
  if (program.try_alias(output, input)) return;
  copy(program, {to_dimension(context.in().size())}, {input, {1}}, {program.place_of(output), {1}});
}

void lower_rearrangement(ProgramBuilder& program, const OpContext& context) {
  const auto [shape, region, source] = rearrangement_of(context);
  copy(program, region, {program.place_of(context.node->inputs[0]) + source.offset, source.strides},
       {program.place_of(context.node->outputs[0]), strides_of(region)});
}

void lower_join(ProgramBuilder& program, const OpContext& context) {
  for_each_part(program, context, context.node->outputs[0], context.node->inputs,
                [&](TensorId part, const Shape& region, const Strides& steps, const View& to) {
                  const Value& x = program.graph().value(part);
                  Place from = program.place_of(part);
                  if (const std::optional<ByteTable> table = joining_table(x, context.out())) {
                    const Place given = std::exchange(from, program.temporary(x.size()));
                    look_up(program, *table, x, given, context.out(), from);
                  }
                  copy(program, region, {from, steps}, to);
                });
}

void lower_split(ProgramBuilder& program, const OpContext& context) {
  const Node& node = *context.node;
  for_each_part(program, context, node.inputs[node.op == Op::SPLIT ? 1 : 0], node.outputs,
                [&](TensorId part, const Shape& region, const Strides& steps, const View& from) {
                  copy(program, region, from, {program.place_of(part), steps});
                });
}

void lower_pad(ProgramBuilder& program, const OpContext& context) {
  const Node& node = *context.node;
  const Value& y = context.out();
  const int32_t value =
      node.input(2) == kAbsent
          ? zero_point_of(y)
          : program.graph().constant(node.inputs[2]).to_vector<int32_t>()[0] + dsp_offset(y.type);
  View to = dense_view(program, node.outputs[0]);
  fill(program, to.place, y.size(), value);
  const Shape amounts = context.shape_operand(1);
  for (int axis = 0; axis < y.rank(); ++axis) to.place.offset += amounts[2 * axis] * to.steps[axis];
  copy(program, context.in().shape, dense_view(program, node.inputs[0]), to);
}

void lower_mirror_pad(ProgramBuilder& program, const OpContext& context) {
  const View from = dense_view(program, context.node->inputs[0]);
  mirror(program, context, 0, context.in().shape, from,
         dense_view(program, context.node->outputs[0]));
}

void lower_resize(ProgramBuilder& program, const OpContext& context) {
  const Value& x = context.in();
  const Value& y = context.out();
  const bool blends = context.node->op == Op::RESIZE_BILINEAR;
  const View from = dense_view(program, context.node->inputs[0]);
  const auto table_for = [&](int axis) {
    const ResizeAxis mapping = ResizeAxis::of(*context.node, x.shape, y.shape, axis);
    const int32_t step = to_dimension(from.steps[axis]);
    std::vector<ResizeTap> taps;
    for (const auto& tap : blends ? mapping.fixed_point_taps(x.type) : mapping.nearest_taps()) {
      taps.push_back({tap.lower * step, tap.upper * step,
                      static_cast<int32_t>(tap.weight * ResizeAxis::kWeightOne)});
    }
    return program.add_table(taps);
  };
  View to = dense_view(program, context.node->outputs[0]);
  to.steps.pop_back();
  program.add_instruction({blends ? Opcode::kResizeBilinear : Opcode::kResizeNearest,
                           {y.dim(0), y.dim(1), y.dim(2)},
                           y.dim(3),
                           {to, {from.place, {from.steps[0], 0, 0}}},
                           {.resize = {table_for(1), table_for(2), dsp_offset(x.type)}}});
}

}  // namespace pare::hexagon
