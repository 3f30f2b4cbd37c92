// Ops that place their input inside a larger tensor.

#include <algorithm>

#include "runtime/ops/registry.h"
#include "runtime/ops/strided_loop.h"

namespace pare {
namespace {

void infer_pad(const OpContext& context) {
  Shape shape = context.in().shape;
  const Shape amounts = context.shape_operand(1);
  require(amounts.size() == 2 * shape.size(), "it needs two amounts of padding for each axis");
  const bool mirrors = context.node->op == Op::MIRROR_PAD;
  const int edge = context.options<fb::MirrorPadOptions>().repeats_edge() ? 0 : 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int32_t before = amounts[2 * axis];
    const int32_t after = amounts[2 * axis + 1];
    const bool dynamic = std::min({shape[axis], before, after}) == kDynamic;
    require(dynamic || !mirrors || std::max(before, after) <= std::max(shape[axis] - edge, 0),
            "it cannot mirror more than its input holds");
    shape[axis] = dynamic ? kDynamic : to_dimension(int64_t{shape[axis]} + before + after);
  }
  if (const Value* filler = context.optional_in(2)) {
    require(filler->type == context.in().type && filler->size() == 1,
            "its padding value must be a scalar of the input's type");
  }
  context.set_output(context.in().type, shape);
}

// Copies the input to its place in the output.
StridedCopy placement(const OpContext& context) {
  const Value& x = context.in();
  const Shape amounts = context.shape_operand(1);
  StridedCopy::View target{strides_of(context.out().shape)};
  for (size_t axis = 0; axis < x.shape.size(); ++axis)
    target.offset += amounts[2 * axis] * target.strides[axis];
  return {x.shape, size_of(x.type), {strides_of(x.shape)}, target};
}

Kernel prepare_pad(const OpContext& context) {
  return [&x = context.in(), &y = context.out(), filler = context.optional_in(2),
          place = placement(context)] {
    if (filler) {
      fill_elements(y.data, y.size(), filler->data, size_of(y.type));
    } else {
      fill_with_zero(y);
    }
    place(x.data, y.data);
  };
}

// Axis by axis, mirrors what the output holds so far into the margins.
Kernel prepare_mirror_pad(const OpContext& context) {
  const Value& y = context.out();
  const Shape amounts = context.shape_operand(1);
  const int edge = context.options<fb::MirrorPadOptions>().repeats_edge() ? 0 : 1;
  const Strides strides = strides_of(y.shape);
  std::vector<StridedCopy> margins;
  for (size_t axis = 0; axis < y.shape.size(); ++axis) {
    Strides backwards = strides;
    backwards[axis] *= -1;
    const auto mirror = [&](int32_t count, int64_t last_source, int64_t first_target) {
      Shape region = y.shape;
      region[axis] = count;
      margins.push_back({region,
                         size_of(y.type),
                         {backwards, last_source * strides[axis]},
                         {strides, first_target * strides[axis]}});
    };
    const int32_t begin = amounts[2 * axis];
    const int64_t end = begin + context.in().shape[axis];
    mirror(begin, int64_t{2} * begin - 1 + edge, 0);
    mirror(amounts[2 * axis + 1], end - 1 - edge, end);
  }
  return [&x = context.in(), &y, place = placement(context), margins] {
    place(x.data, y.data);
    for (const StridedCopy& margin : margins) margin(y.data, y.data);
  };
}

void infer_update_slice(const OpContext& context) {
  const Value& x = context.in(0);
  const Value& update = context.in(1);
  require_type(update, x.type, "the update");
  require_rank(update, x.rank(), "the update");
  require_index_type(context.in(2), "the start");
  require(context.in(2).size() == x.rank(), "it needs a start for each axis");
  for (int axis = 0; axis < x.rank(); ++axis) {
    require(x.shape[axis] == kDynamic || update.shape[axis] <= x.shape[axis],
            "the update is larger than the tensor");
  }
  infer_like_input(context);
}

Kernel prepare_update_slice(const OpContext& context) {
  const Value& update = context.in(1);
  const Value& y = context.out();
  const Strides strides = strides_of(y.shape);
  const StridedCopy copy(update.shape, size_of(y.type), {strides_of(update.shape)}, {strides});
  return [&update, &y, &starts = context.in(2), keep = prepare_copy(context), strides, copy] {
    int64_t offset = 0;
    for (int axis = 0; axis < y.rank(); ++axis) {
      offset += std::clamp<int64_t>(index_at(starts, axis), 0, y.shape[axis] - update.shape[axis]) *
                strides[axis];
    }
    keep();
    if (update.size() > 0) copy(update.data, y.data + offset * size_of(y.type));
  };
}

void infer_diagonal(const OpContext& context) {
  Shape shape = context.in().shape;
  shape.push_back(context.in().dim(-1));
  context.set_output(context.in().type, shape);
}

void infer_set_diagonal(const OpContext& context) {
  const Value& x = context.in();
  Shape diagonal(x.shape.begin(), x.shape.begin() + normalize_axis(-2, x.rank()));
  diagonal.push_back(std::min(x.dim(-2), x.dim(-1)));
  require_type(context.in(1), x.type, "the diagonal");
  require(are_compatible(diagonal, context.in(1).shape), "the diagonal does not fit the matrices");
  infer_like_input(context);
}

Kernel prepare_diagonal(const OpContext& context) {
  const Value& y = context.out();
  const bool keeps_rest = context.node->op == Op::MATRIX_SET_DIAG;
  const Value& diagonal = context.in(keeps_rest ? 1 : 0);
  Strides strides = strides_of(y.shape);
  strides.pop_back();
  strides.back() += 1;
  const StridedCopy copy(diagonal.shape, size_of(y.type), {strides_of(diagonal.shape)}, {strides});
  return [&y, &diagonal, copy,
          start = keeps_rest ? prepare_copy(context) : Kernel([&y] { fill_with_zero(y); })] {
    start();
    copy(diagonal.data, y.data);
  };
}

}  // namespace

std::vector<OpDef> pad_ops() {
  return {
      {Op::PAD, infer_pad, prepare_pad, operands(1)},
      {Op::PADV2, infer_pad, prepare_pad, operands(1)},
      {Op::MIRROR_PAD, infer_pad, prepare_mirror_pad, operands(1)},
      {Op::DYNAMIC_UPDATE_SLICE, infer_update_slice, prepare_update_slice},
      {Op::MATRIX_DIAG, infer_diagonal, prepare_diagonal},
      {Op::MATRIX_SET_DIAG, infer_set_diagonal, prepare_diagonal},
  };
}

}  // namespace pare
