// Ops that move values, and resizing.
#include "runtime/delegates/opencl/lowering/families.h"
#include "runtime/ops/join.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/slice.h"

namespace pare::opencl {
namespace {

static_assert(ResizeAxis::kWeightOne == kWeightOne && sizeof(ResizeAxis::Tap) == sizeof(Tap));

Slot input_of(PlanBuilder& plan, const OpContext& context) {
  return plan.slot_of(context.node->inputs[0]);
}

Slot output_of(PlanBuilder& plan, const OpContext& context) {
  return plan.slot_of(context.node->outputs[0]);
}

// Calls visit(part, its shape as a matrix, its view of the whole) for each part of a seam.
void for_each_part(const PlanBuilder& plan, const OpContext& context, const Value& whole,
                   const std::vector<TensorId>& parts,
                   const std::function<void(TensorId, const Shape&, const View&)>& visit) {
  const int64_t rows = element_count(whole.shape, 0, seam_axis(context));
  View view{{whole.size() / rows, 1}};
  for (const TensorId part : parts) {
    const Shape matrix = {to_dimension(rows), to_dimension(plan.graph().value(part).size() / rows)};
    visit(part, matrix, view);
    view.offset += matrix[1];
  }
}

// The part of a tensor that is inside margins, which are given in pairs from `first_axis` on.
View inside(const Shape& whole, const Shape& margins, size_t first_axis) {
  View view{strides_of(whole)};
  for (size_t i = 0; 2 * i < margins.size(); ++i)
    view.offset += margins[2 * i] * view.strides[first_axis + i];
  return view;
}

// Fills `target` with the node's padding value, and puts the input in its place there.
void pad(PlanBuilder& plan, const OpContext& context, TensorId filler, const Shape& padded,
         const View& place, Slot target) {
  const Value& x = context.in();
  Value zero{.type = x.type, .shape = {1}, .quantization = context.out().quantization};
  require(!zero.quantization->per_channel(), "its output needs one scale and zero point");
  zero.allocate();
  fill_with_zero(zero);
  const Slot value =
      filler == kAbsent ? plan.table(in_device_form(zero.to_array()).text()) : plan.slot_of(filler);
  const Target y = plain_target(plan, target);
  copy(plan, x.type, {to_dimension(element_count(padded))}, value, {{0}}, y, {{1}});
  copy(plan, x.type, x.shape, input_of(plan, context), {strides_of(x.shape)}, y, place);
}

void gather(PlanBuilder& plan, DataType type, const Shape& shape, int axis,
            const std::vector<int32_t>& picks, Slot source, Slot target) {
  const int64_t inner = element_count(shape, axis + 1, rank_of(shape));
  const Axis along{.jobs = to_dimension(element_count(shape, 0, axis) * std::ssize(picks) *
                                        ceiling_of(inner, kVector)),
                   .size = shape[axis],
                   .inner = to_dimension(inner),
                   .picks = to_dimension(std::ssize(picks))};
  plan.launch("gather", type, {along.jobs},
              {plan.record(along), target, source, plan.table(picks)});
}

// SPACE_TO_BATCH_ND and its inverse, without their margins, only put axes in another order.
struct Blocks {
  // The tensor on the side of space, with its margins.
  Shape space;
  // The tensor on the side of the batch with its first axis split up, and how it lies in `space`.
  Shape region;
  View view;

  static Blocks of(const OpContext& context, const Shape& batch) {
    const Shape block = context.shape_operand(1);
    Blocks result{batch, block};
    result.space[0] = to_dimension(batch[0] / element_count(block));
    for (size_t i = 0; i < block.size(); ++i)
      result.space[i + 1] = to_dimension(int64_t{batch[i + 1]} * block[i]);
    Strides strides = strides_of(result.space);
    for (size_t i = 0; i < block.size(); ++i) {
      result.view.strides.push_back(strides[i + 1]);
      strides[i + 1] *= block[i];
    }
    result.view.strides.insert(result.view.strides.end(), strides.begin(), strides.end());
    result.region.push_back(result.space[0]);
    result.region.insert(result.region.end(), batch.begin() + 1, batch.end());
    return result;
  }
};

}  // namespace

// Axes that are contiguous in all views are merged, so that few are left, and rows fill vectors.
Walk walk_of(const Shape& region, const std::vector<View>& views) {
  Walk walk{.counts = {1}};
  for (size_t i = 0; i < views.size(); ++i) walk.firsts[i] = to_dimension(views[i].offset);
  for (size_t axis = region.size(); axis-- > 0;) {
    if (region[axis] == 1) continue;
    const int last = walk.rank - 1;
    bool continues = walk.rank > 0;
    for (size_t i = 0; continues && i < views.size(); ++i)
      continues = views[i].strides[axis] == int64_t{walk.steps[last][i]} * walk.counts[last];
    if (continues) {
      walk.counts[last] *= region[axis];
      continue;
    }
    require(walk.rank < kMostAxes, "it walks along over {} axes", int{kMostAxes});
    for (size_t i = 0; i < views.size(); ++i)
      walk.steps[walk.rank][i] = static_cast<int>(views[i].strides[axis]);
    walk.counts[walk.rank++] = region[axis];
  }
  walk.jobs =
      to_dimension(element_count(region) / walk.counts[0] * ceiling_of(walk.counts[0], kVector));
  return walk;
}

void copy(PlanBuilder& plan, DataType type, const Shape& region, Slot source, const View& from,
          Target target, const View& to) {
  const Walk walk = walk_of(region, {to, from});
  plan.launch("copy", type, {walk.jobs}, {plan.record(walk), target.values, target.finish, source});
}

void lower_reshape(PlanBuilder& plan, const OpContext& context) {
  plan.alias(context.node->outputs[0], input_of(plan, context));
}

void lower_rearrangement(PlanBuilder& plan, const OpContext& context) {
  if (context.node->op == Op::SLICE) {
    require(plan.graph().is_constant(context.node->inputs[1]) && context.in(1).data,
            "its start must be a dense constant");
  }
  const Rearrangement moved = rearrangement_of(context);
  copy(plan, context.in().type, moved.region, input_of(plan, context), moved.source,
       fused_target(plan, context, plain_finish()), {strides_of(moved.region)});
}

void lower_join(PlanBuilder& plan, const OpContext& context) {
  const Value& y = context.out();
  for_each_part(plan, context, y, context.node->inputs,
                [&](TensorId part, const Shape& matrix, const View& place) {
                  Finish finish = plain_finish();
                  if (const auto table = joining_table(plan.graph().value(part), y))
                    add_table(finish, *table, y.type, y.type);
                  copy(plan, y.type, matrix, plan.slot_of(part), {strides_of(matrix)},
                       {output_of(plan, context), plan.record(finish)}, place);
                });
}

void lower_split(PlanBuilder& plan, const OpContext& context) {
  const size_t operand = context.node->op == Op::SPLIT ? 1 : 0;
  const Value& x = context.in(operand);
  for_each_part(plan, context, x, context.node->outputs,
                [&](TensorId part, const Shape& matrix, const View& place) {
                  copy(plan, x.type, matrix, plan.slot_of(context.node->inputs[operand]), place,
                       plain_target(plan, plan.slot_of(part)), {strides_of(matrix)});
                });
}

void lower_pad(PlanBuilder& plan, const OpContext& context) {
  const Shape& padded = context.out().shape;
  pad(plan, context, context.node->input(2), padded, inside(padded, context.shape_operand(1), 0),
      output_of(plan, context));
}

// One axis at a time.
void lower_mirror_pad(PlanBuilder& plan, const OpContext& context) {
  const Value& y = context.out();
  const Shape amounts = context.shape_operand(1);
  const int32_t repeated = context.options<fb::MirrorPadOptions>().repeats_edge() ? 1 : 0;
  Shape shape = context.in().shape;
  if (shape == y.shape) return lower_reshape(plan, context);
  Slot source = input_of(plan, context);
  for (int axis = 0; axis < y.rank(); ++axis) {
    const int32_t last = shape[axis] - 1;
    if (shape[axis] == y.shape[axis]) continue;
    std::vector<int32_t> picks;
    for (int32_t at = -amounts[2 * axis]; at <= last + amounts[2 * axis + 1]; ++at)
      picks.push_back(at < 0 ? -at - repeated : at > last ? last - (at - last) + repeated : at);
    Shape grown = shape;
    grown[axis] = y.shape[axis];
    const Slot target =
        grown == y.shape ? output_of(plan, context) : plan.temporary(y.type, element_count(grown));
    gather(plan, y.type, shape, axis, picks, source, target);
    shape = grown;
    source = target;
  }
}

// The device could not report an index that is out of range, so they must all be known.
void lower_gather(PlanBuilder& plan, const OpContext& context) {
  const Value& x = context.in();
  const auto& options = context.options<fb::GatherOptions>();
  require_constant(plan, context, 1);
  require(options.batch_dims() == 0, "it has batch_dims");
  const int axis = normalize_axis(options.axis(), x.rank());
  std::vector<int32_t> picks;
  for (const int64_t index : plan.graph().constant(context.node->inputs[1]).to_vector<int64_t>()) {
    require(index >= 0 && index < x.shape[axis], "an index is out of range");
    picks.push_back(static_cast<int32_t>(index));
  }
  gather(plan, x.type, x.shape, axis, picks, input_of(plan, context), output_of(plan, context));
}

void lower_space_to_batch(PlanBuilder& plan, const OpContext& context) {
  const Value& y = context.out();
  const Blocks blocks = Blocks::of(context, y.shape);
  const Slot padded = plan.temporary(y.type, y.size());
  pad(plan, context, kAbsent, blocks.space, inside(blocks.space, context.shape_operand(2), 1),
      padded);
  copy(plan, y.type, blocks.region, padded, blocks.view,
       plain_target(plan, output_of(plan, context)), {strides_of(blocks.region)});
}

void lower_batch_to_space(PlanBuilder& plan, const OpContext& context) {
  const Value& x = context.in();
  const Shape& shape = context.out().shape;
  const Blocks blocks = Blocks::of(context, x.shape);
  const Slot uncropped = plan.temporary(x.type, x.size());
  copy(plan, x.type, blocks.region, input_of(plan, context), {strides_of(blocks.region)},
       plain_target(plan, uncropped), blocks.view);
  copy(plan, x.type, shape, uncropped, inside(blocks.space, context.shape_operand(2), 1),
       fused_target(plan, context, plain_finish()), {strides_of(shape)});
}

void lower_resize(PlanBuilder& plan, const OpContext& context) {
  const Value& x = context.in();
  const Value& y = context.out();
  const bool blends = context.node->op == Op::RESIZE_BILINEAR;
  const auto taps_along = [&](int axis) {
    const ResizeAxis mapping = ResizeAxis::of(*context.node, x.shape, y.shape, axis);
    if (!blends) return plan.table(mapping.nearest_taps());
    return plan.table(is_8bit(x.type) ? mapping.fixed_point_taps(x.type) : mapping.linear_taps());
  };
  const Resize resize{.jobs = to_dimension(y.size() / y.dim(3) * ceiling_of(y.dim(3), kVector)),
                      .in_rows = x.dim(1),
                      .in_columns = x.dim(2),
                      .rows = y.dim(1),
                      .columns = y.dim(2),
                      .channels = y.dim(3),
                      .blends = blends,
                      .offset = device_offset(x.type)};
  const Target target = fused_target(plan, context, plain_finish());
  plan.launch("resize", x.type, {resize.jobs},
              {plan.record(resize), target.values, target.finish, input_of(plan, context),
               taps_along(1), taps_along(2)});
}

}  // namespace pare::opencl
