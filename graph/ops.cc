#include "graph/ops.h"

#include <algorithm>
#include <numeric>

#include "runtime/base/limits.h"
#include "runtime/ops/op.h"

namespace pare {
namespace {

constexpr auto kInt32 = static_cast<int8_t>(DataType::kInt32);

Wire wire_of(const Operand& operand, Wire like) {
  return operand.wire ? operand.wire : scalar(like, operand.number);
}

Options arithmetic_options(Op op) {
  switch (op) {
    case Op::ADD:
      return Options::make(fb::CreateAddOptions, Activation::NONE, true);
    case Op::SUB:
      return Options::make(fb::CreateSubOptions, Activation::NONE, true);
    case Op::MUL:
      return Options::make(fb::CreateMulOptions, Activation::NONE);
    case Op::DIV:
      return Options::make(fb::CreateDivOptions, Activation::NONE);
    default:
      return {};
  }
}

// Reshapes to the dimensions of `x` at `axes`, with 1 for each kAbsent.
Wire reshape_by_axes(Wire x, const Ints& axes) {
  std::vector<Operand> sizes;
  for (const int32_t axis : axes)
    sizes.push_back(axis == kAbsent ? Operand(1) : Operand(size_along(x, axis)));
  return reshape_to_sizes(x, sizes);
}

}  // namespace

Wire emit(Op op, const Wires& inputs, Options options) {
  return emit_many(op, inputs, 1, std::move(options))[0];
}

Wires emit_many(Op op, const Wires& inputs, size_t outputs, Options options) {
  require(!inputs.empty() && inputs[0], "an operand is missing");
  require(outputs <= limits::kOutputs, "it needs from 1 to {} outputs", limits::kOutputs);
  return inputs[0].builder().add_node({.op = op, .options = std::move(options)}, inputs,
                                      std::vector(outputs, inputs[0].type()));
}

Wire reemit(Wire result, const Wires& inputs) {
  return reemit(result, inputs, result.producer()->options);
}

Wire reemit(Wire result, const Wires& inputs, Options options) {
  Node node = *result.producer();
  node.options = std::move(options);
  return result.builder().add_node(std::move(node), inputs, {result.type()})[0];
}

Wire constant(Wire near, Array values) { return near.builder().add_constant(std::move(values)); }
Wire ints(Wire near, Ints values) { return constant(near, Array::vector(std::move(values))); }
Wire int_scalar(Wire near, int32_t value) { return constant(near, Array::scalar(value)); }
Wire scalar(Wire like, double value) {
  return constant(like, Array::scalar(value).cast(like.type()));
}

Wire binary(Op op, const Operand& a, const Operand& b) {
  return emit(op, {wire_of(a, b.wire), wire_of(b, a.wire)}, arithmetic_options(op));
}

Wire select(Wire condition, const Operand& if_true, const Operand& if_false) {
  return emit(Op::SELECT_V2,
              {condition, wire_of(if_true, if_false.wire), wire_of(if_false, if_true.wire)});
}

Wire cast(Wire x, DataType type) {
  return x.type() == type ? x : x.builder().add_node({.op = Op::CAST}, {x}, {type})[0];
}

Wire shape_of(Wire x) {
  return is_static(x.shape()) ? ints(x, x.shape())
                              : emit(Op::SHAPE, {x}, Options::make(fb::CreateShapeOptions, kInt32));
}

Wire size_along(Wire x, int axis) {
  return x.dim(axis) != kDynamic ? int_scalar(x, x.dim(axis)) : pick(shape_of(x), 0, axis);
}

Wire reshape(Wire x, const Shape& shape) { return reshape(x, ints(x, shape)); }

Wire reshape(Wire x, Wire shape) {
  Wire sizes = cast(shape.rank() == 1 ? shape : reshape(shape, {-1}), DataType::kInt32);
  // One unknown size can be left to -1, which makes the operand a constant.
  std::vector<int64_t> known = sizes.partial_ints();
  const auto is_free = [](int64_t size) { return size == kUnknown || size == -1; };
  if (!sizes.is_constant() && std::ranges::count_if(known, is_free) == 1 &&
      std::ranges::count(known, 0) == 0) {
    std::ranges::replace(known, kUnknown, int64_t{-1});
    sizes = ints(x, Ints(known.begin(), known.end()));
  }
  if (sizes.is_constant() && std::ranges::count(x.shape(), kDynamic) <= 1 &&
      ints_of(sizes) == x.shape())
    return x;
  return emit(Op::RESHAPE, {x, sizes});
}

Wire reshape_to_sizes(Wire x, const std::vector<Operand>& sizes) {
  if (sizes.empty()) return reshape(x, Shape{});
  const Wire like = int_scalar(x, 0);
  Wires parts;
  for (const Operand& size : sizes) parts.push_back(wire_of(size, like));
  return reshape(x, pack(parts, 0));
}

Wire expand_dims(Wire x, int axis) {
  Ints axes = sequence(x.rank());
  axes.insert(axes.begin() + normalize_axis(axis, x.rank() + 1), kAbsent);
  if (std::ranges::count(x.shape(), kDynamic) > 1)
    return emit(Op::EXPAND_DIMS, {x, int_scalar(x, axis)});
  return reshape_by_axes(x, axes);
}

Wire squeeze(Wire x, int axis) {
  merge_dimensions(x.dim(axis), 1);
  Ints axes = sequence(x.rank());
  axes.erase(axes.begin() + normalize_axis(axis, x.rank()));
  return reshape_by_axes(x, axes);
}

Wire fill(Wire shape, Wire value) { return emit(Op::FILL, {shape, value}); }

Wire broadcast_to(Wire x, Wire shape) {
  if (shape.is_constant() && ints_of(shape) == x.shape()) return x;
  return x.rank() == 0 ? fill(shape, x) : emit(Op::BROADCAST_TO, {x, shape});
}

Wire iota(Wire count) { return emit(Op::RANGE, {scalar(count, 0), count, scalar(count, 1)}); }

Wire transpose(Wire x, const Ints& permutation) {
  return permutation == sequence(x.rank()) ? x : emit(Op::TRANSPOSE, {x, ints(x, permutation)});
}

Wire move_axis(Wire x, int from, int to) {
  Ints order = sequence(x.rank());
  from = normalize_axis(from, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + normalize_axis(to, x.rank()), from);
  return transpose(x, order);
}

Wire concat(const Wires& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  return emit(Op::CONCATENATION, parts,
              Options::make(fb::CreateConcatOptions, axis, Activation::NONE));
}

Wire pack(const Wires& parts, int axis) {
  return emit(Op::PACK, parts,
              Options::make(fb::CreatePackOptions, static_cast<int32_t>(parts.size()), axis));
}

Wires unpack(Wire x, int axis) {
  const int32_t count = x.dim(axis);
  require(count != kDynamic, "it cannot unpack a dynamic dimension");
  if (count == 0) return {};
  if (count == 1) return {squeeze(x, axis)};
  return emit_many(Op::UNPACK, {x}, count, Options::make(fb::CreateUnpackOptions, count, axis));
}

Wires split(Wire x, int axis, int count) {
  if (count == 1) return {x};
  return emit_many(Op::SPLIT, {int_scalar(x, axis), x}, count,
                   Options::make(fb::CreateSplitOptions, count));
}

namespace {

Wire slice_one_axis(Wire x, int axis, int32_t begin, int32_t end, int32_t step, bool shrink) {
  axis = normalize_axis(axis, x.rank());
  const auto only_at_axis = [&](int32_t value, int32_t others) {
    Ints values(x.rank(), others);
    values[axis] = value;
    return ints(x, values);
  };
  const int32_t own = 1 << axis;
  const int32_t others = ((1 << x.rank()) - 1) ^ own;
  const bool open_ended = end == INT32_MAX;
  return emit(
      Op::STRIDED_SLICE,
      {x, only_at_axis(begin, 0), only_at_axis(open_ended ? 0 : end, 0), only_at_axis(step, 1)},
      Options::make(fb::CreateStridedSliceOptions, others, others | (open_ended ? own : 0), 0, 0,
                    shrink ? own : 0, false));
}

}  // namespace

Wire slice(Wire x, int axis, int32_t begin, int32_t end, int32_t step) {
  if (begin == 0 && step == 1 &&
      (end == INT32_MAX || (x.dim(axis) != kDynamic && end >= x.dim(axis))))
    return x;
  return slice_one_axis(x, axis, begin, end, step, false);
}

Wire pick(Wire x, int axis, int32_t index) {
  if (index < 0 && x.dim(axis) != kDynamic) index += x.dim(axis);
  return slice_one_axis(x, axis, index, index + 1, 1, true);
}

Wire gather(Wire x, Wire indices, int axis, int batch_dims) {
  return emit(Op::GATHER, {x, indices}, Options::make(fb::CreateGatherOptions, axis, batch_dims));
}

Wire pad(Wire x, const Ints& amounts, double value) {
  if (std::ranges::count(amounts, 0) == std::ssize(amounts)) return x;
  const Wire table = constant(x, Array::of({x.rank(), 2}, amounts));
  return value == 0 ? emit(Op::PAD, {x, table}) : emit(Op::PADV2, {x, table, scalar(x, value)});
}

Wire reduce(Op op, Wire x, const Ints& axes, bool keep_dims) {
  if (axes.empty() || x.rank() == 0) return x;
  Ints sorted;
  for (const int32_t axis : axes) sorted.push_back(normalize_axis(axis, x.rank()));
  std::ranges::sort(sorted);
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  return emit(op, {x, ints(x, sorted)}, Options::make(fb::CreateReduceOptions, keep_dims));
}

Wire cumsum(Wire x, int axis, bool exclusive, bool reverse) {
  return emit(Op::CUMSUM, {x, int_scalar(x, axis)},
              Options::make(fb::CreateCumsumOptions, exclusive, reverse));
}

Wire fully_connected(Wire x, Wire weights, Wire bias) {
  merge_dimensions(x.dim(-1), weights.dim(1));
  return emit(
      Op::FULLY_CONNECTED, {x, weights, bias},
      Options::make(fb::CreateFullyConnectedOptions, Activation::NONE, 0, x.rank() != 2, false, 0));
}

Wire matmul(Wire a, Wire b, bool transpose_a, bool transpose_b) {
  if (b.is_constant() && b.rank() > 2 && b.rank() <= a.rank() &&
      element_count(b.shape(), 0, b.rank() - 2) == 1)
    b = reshape(b, {b.dim(-2), b.dim(-1)});
  if (b.is_constant() && b.rank() == 2 && element_count(b.shape()) > 0) {
    return fully_connected(transpose_a ? move_axis(a, -1, -2) : a,
                           transpose_b ? b : transpose(b, {1, 0}));
  }
  return emit(Op::BATCH_MATMUL, {a, b},
              Options::make(fb::CreateBatchMatMulOptions, transpose_a, transpose_b, false));
}

Ints sequence(int count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Ints ints_of(Wire x) {
  require(x.is_constant(), "'{}' must be a constant. If it is an input, bind it with --set",
          x.tensor().name);
  Ints values;
  for (const int64_t value : x.values().to_vector<int64_t>())
    values.push_back(static_cast<int32_t>(std::clamp<int64_t>(value, -INT32_MAX, INT32_MAX)));
  return values;
}

}  // namespace pare
