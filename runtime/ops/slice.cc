// Ops whose output is a strided view of their input.
#include "runtime/ops/slice.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/ops/registry.h"

namespace pare {
namespace {

ResolvedSlice resolve_plain_slice(const OpContext& context) {
  const Shape& shape = context.in().shape;
  const std::vector<int64_t> begins = context.partial_ints(1);
  const std::vector<int64_t> sizes = context.partial_ints(2);
  require(begins.size() == shape.size() && sizes.size() == shape.size(),
          "it needs a begin and a size for each axis");
  ResolvedSlice slice;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t begin = begins[axis];
    const bool bounded = begin != kUnknown && shape[axis] != kDynamic;
    int32_t count = kDynamic;
    if (sizes[axis] != kUnknown && (sizes[axis] != -1 || bounded)) {
      count = to_dimension(sizes[axis] == -1 ? shape[axis] - begin : sizes[axis]);
      require(!bounded || (begin >= 0 && begin + count <= shape[axis]),
              "{} elements from position {} do not fit a dimension of {}", count, begin,
              shape[axis]);
    }
    slice.axes.push_back({begin, 1, count});
    slice.output.push_back(count);
  }
  return slice;
}

// Python's slice rules; a missing bound is the end that the step starts from or runs to.
AxisSlice python_slice(int32_t size, std::optional<int64_t> begin, std::optional<int64_t> end,
                       int64_t step) {
  require(step != 0, "a stride is zero");
  if (size == kDynamic || begin == kUnknown || end == kUnknown || step == kUnknown)
    return {kUnknown, step, kDynamic};
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = low + size;
  const auto place = [&](int64_t index) {
    return std::clamp(index < 0 ? index + size : index, low, high);
  };
  const int64_t first = begin ? place(*begin) : step > 0 ? low : high;
  const int64_t last = end ? place(*end) : step > 0 ? high : low;
  const int64_t distance = std::max<int64_t>(step > 0 ? last - first : first - last, 0);
  return {first, step, to_dimension((distance + std::abs(step) - 1) / std::abs(step))};
}

AxisSlice single_index(int32_t size, int64_t index) {
  if (index == kUnknown || size == kDynamic) return {index < 0 ? kUnknown : index, 1, 1};
  require(index >= -size && index < size, "index {} is outside a dimension of {}", index, size);
  return {index < 0 ? index + size : index, 1, 1};
}

ResolvedSlice resolve_strided_slice(const OpContext& context) {
  const Shape& shape = context.in().shape;
  const auto& o = context.options<fb::StridedSliceOptions>();
  const std::vector<int64_t> begins = context.partial_ints(1);
  const std::vector<int64_t> ends = context.partial_ints(2);
  const std::vector<int64_t> steps = context.partial_ints(3);
  const size_t specs = begins.size();
  require(ends.size() == specs && steps.size() == specs && specs < 32,
          "begin, end and strides differ in length");

  ResolvedSlice slice;
  const auto take_whole_axes = [&](int64_t until) {
    while (std::ssize(slice.axes) < until) {
      slice.output.push_back(shape[slice.axes.size()]);
      slice.axes.push_back({0, 1, slice.output.back()});
    }
  };
  for (size_t i = 0; i < specs; ++i) {
    const auto has = [&](int32_t mask) { return ((static_cast<uint32_t>(mask) >> i) & 1U) != 0; };
    if (has(o.ellipsis_mask())) {
      const uint32_t later = ((1U << specs) - 1) >> (i + 1) << (i + 1);
      take_whole_axes(rank_of(shape) -
                      std::popcount(later & ~static_cast<uint32_t>(o.new_axis_mask())));
    } else if (has(o.new_axis_mask())) {
      slice.output.push_back(1);
    } else {
      require(slice.axes.size() < shape.size(), "it slices more axes than its input has");
      const int32_t size = shape[slice.axes.size()];
      if (has(o.shrink_mask())) {
        slice.axes.push_back(single_index(size, begins[i]));
        continue;
      }
      const bool adds_begin = o.end_is_offset() && ends[i] != kUnknown && begins[i] != kUnknown;
      slice.axes.push_back(python_slice(
          size, has(o.begin_mask()) ? std::nullopt : std::optional(begins[i]),
          has(o.end_mask()) ? std::nullopt : std::optional(ends[i] + (adds_begin ? begins[i] : 0)),
          steps[i]));
      slice.output.push_back(slice.axes.back().count);
    }
  }
  take_whole_axes(rank_of(shape));
  return slice;
}

// Strides mean nothing until shapes are static, and `infer` does not use them.
Strides input_strides(const Shape& shape) {
  return is_static(shape) ? strides_of(shape) : Strides(shape.size(), 0);
}

Rearrangement sliced(const OpContext& context) {
  const ResolvedSlice slice = ResolvedSlice::of(context);
  Rearrangement result{slice.output, {}, {input_strides(context.in().shape)}};
  for (size_t axis = 0; axis < slice.axes.size(); ++axis) {
    const auto [begin, step, count] = slice.axes[axis];
    result.region.push_back(count);
    if (begin != kUnknown) result.source.offset += begin * result.source.strides[axis];
    result.source.strides[axis] *= count > 1 ? step : 0;
  }
  return result;
}

Rearrangement permuted(const Shape& shape, const std::vector<int64_t>& permutation) {
  const Strides strides = input_strides(shape);
  std::vector<bool> used(shape.size());
  Rearrangement result;
  for (const int64_t entry : permutation) {
    const int axis = normalize_axis(entry, rank_of(shape));
    used[axis] = true;
    result.region.push_back(shape[axis]);
    result.source.strides.push_back(strides[axis]);
  }
  require(permutation.size() == shape.size() && std::ranges::count(used, false) == 0,
          "its permutation does not name each axis once");
  result.output = result.region;
  return result;
}

int32_t scaled(int32_t size, int64_t factor) {
  return size == kDynamic || factor == kDynamic ? kDynamic : to_dimension(size * factor);
}

int32_t divided(int32_t size, int64_t divisor) {
  require(size == kDynamic || size % divisor == 0, "a dimension of {} does not divide by {}", size,
          divisor);
  return size == kDynamic ? kDynamic : to_dimension(size / divisor);
}

Rearrangement tiled(const OpContext& context) {
  const Shape& shape = context.in().shape;
  const Shape repeats = context.shape_operand(1);
  require(repeats.size() == shape.size(), "it needs a count for each axis");
  const Strides strides = input_strides(shape);
  Rearrangement result;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    result.output.push_back(scaled(shape[axis], repeats[axis]));
    result.region.insert(result.region.end(), {repeats[axis], shape[axis]});
    result.source.strides.insert(result.source.strides.end(), {0, strides[axis]});
  }
  return result;
}

Rearrangement broadcast(const OpContext& context) {
  const Shape& shape = context.in().shape;
  const Shape target = context.shape_operand(1);
  const Shape output = broadcast_shapes(shape, target);
  require(are_compatible(output, target), "its input does not broadcast to the shape");
  return {is_static(target) ? target : output, target, {broadcast_strides(shape, target)}};
}

Rearrangement reversed(const OpContext& context) {
  const Shape& shape = context.in().shape;
  Rearrangement result{shape, shape, {input_strides(shape)}};
  for (const int64_t entry : context.ints(1)) {
    const int axis = normalize_axis(entry, rank_of(shape));
    result.source.offset += (shape[axis] - 1) * result.source.strides[axis];
    result.source.strides[axis] *= -1;
  }
  return result;
}

Rearrangement regrouped(const OpContext& context) {
  require_rank(context.in(), 4, "the input");
  const Shape& s = context.in().shape;
  const bool to_space = context.node->op == Op::DEPTH_TO_SPACE;
  const int32_t block = to_space ? context.options<fb::DepthToSpaceOptions>().block()
                                 : context.options<fb::SpaceToDepthOptions>().block();
  require(block > 0, "its block size is {}", block);
  const int32_t area = scaled(block, block);
  const Shape output =
      to_space ? Shape{s[0], scaled(s[1], block), scaled(s[2], block), divided(s[3], area)}
               : Shape{s[0], divided(s[1], block), divided(s[2], block), scaled(s[3], area)};
  Rearrangement result = permuted(to_space ? Shape{s[0], s[1], s[2], block, block, output[3]}
                                           : Shape{s[0], output[1], block, output[2], block, s[3]},
                                  {0, 1, 3, 2, 4, 5});
  result.output = output;
  return result;
}

void infer_rearrangement(const OpContext& context) {
  context.set_output(context.in().type, rearrangement_of(context).output);
}

Kernel prepare_rearrangement(const OpContext& context) {
  const Rearrangement plan = rearrangement_of(context);
  const StridedCopy copy(plan.region, size_of(context.in().type), plan.source,
                         {strides_of(plan.region)});
  return [&x = context.in(), &y = context.out(), copy] { copy(x.data, y.data); };
}

// A loop takes a slice of fixed size at a new place on each run, so `begin` is read only then.
Kernel prepare_slice(const OpContext& context) {
  const Value& x = context.in();
  const Value& y = context.out();
  const Strides strides = strides_of(x.shape);
  const StridedCopy copy(y.shape, size_of(x.type), {strides}, {strides_of(y.shape)});
  return [&x, &y, &begins = context.in(1), strides, copy] {
    int64_t offset = 0;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const int64_t begin = index_at(begins, axis);
      require(begin >= 0 && begin <= x.shape[axis] - y.shape[axis],
              "the slice at {} lies outside its input", begin);
      offset += begin * strides[axis];
    }
    if (y.size() > 0) copy(x.data + offset * size_of(x.type), y.data);
  };
}

}  // namespace

ResolvedSlice ResolvedSlice::of(const OpContext& context) {
  return context.node->op == Op::SLICE ? resolve_plain_slice(context)
                                       : resolve_strided_slice(context);
}

Rearrangement rearrangement_of(const OpContext& context) {
  switch (context.node->op) {
    case Op::TRANSPOSE:
      return permuted(context.in().shape, context.ints(1));
    case Op::TILE:
      return tiled(context);
    case Op::BROADCAST_TO:
      return broadcast(context);
    case Op::REVERSE_V2:
      return reversed(context);
    case Op::DEPTH_TO_SPACE:
    case Op::SPACE_TO_DEPTH:
      return regrouped(context);
    default:
      return sliced(context);
  }
}

std::vector<OpDef> slice_ops() {
  return {
      {Op::SLICE, infer_rearrangement, prepare_slice, operands(2)},
      {Op::STRIDED_SLICE, infer_rearrangement, prepare_rearrangement, operands(1, 2, 3)},
      {Op::TRANSPOSE, infer_rearrangement, prepare_rearrangement, operands(1)},
      {Op::TILE, infer_rearrangement, prepare_rearrangement, operands(1)},
      {Op::BROADCAST_TO, infer_rearrangement, prepare_rearrangement, operands(1)},
      {Op::REVERSE_V2, infer_rearrangement, prepare_rearrangement, operands(1)},
      {Op::DEPTH_TO_SPACE, infer_rearrangement, prepare_rearrangement},
      {Op::SPACE_TO_DEPTH, infer_rearrangement, prepare_rearrangement},
  };
}

}  // namespace pare
