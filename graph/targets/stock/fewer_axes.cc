#include "graph/targets/stock/fewer_axes.h"

#include <algorithm>

#include "graph/targets/stock/rules.h"
#include "runtime/base/limits.h"
#include "runtime/ops/unary.h"

namespace pare {
namespace {

// One int32 scalar per axis, which is a constant unless the axis is dynamic.
Wires sizes_of(Wire x) {
  Wires sizes;
  for (int axis = 0; axis < x.rank(); ++axis) sizes.push_back(size_along(x, axis));
  return sizes;
}

Wire with_sizes(Wire x, const Wires& sizes) {
  // So that a run of nodes in fewer axes does not go back and forth.
  if (x.is(Op::RESHAPE) && is_static(x.shape())) x = x.in(0);
  return reshape_to_sizes(x, {sizes.begin(), sizes.end()});
}

// Merges the axes of `x` into `count` of them. `places` has the new axis of each old one.
Wire merged(Wire x, const Ints& places, int count) {
  Wires sizes(count, int_scalar(x, 1));
  for (int axis = 0; axis < x.rank(); ++axis) {
    Wire& size = sizes[places[axis]];
    size = size.uniform_value() == 1 ? size_along(x, axis) : size * size_along(x, axis);
  }
  return with_sizes(x, sizes);
}

// As [before, one axis, after].
Wire as_rows(Wire x, int axis) {
  Ints places(x.rank(), 2);
  std::fill_n(places.begin(), axis, 0);
  places[axis] = 1;
  return merged(x, places, 3);
}

// Undoes as_rows(original, axis), whose middle axis may have another size by now.
Wire from_rows(Wire rows, Wire original, int axis) {
  Wires sizes = sizes_of(original);
  sizes[axis] = size_along(rows, 1);
  return with_sizes(rows, sizes);
}

// For `merged`: neighbouring axes of one kind get one place.
Ints places_by_kind(const Ints& kinds) {
  Ints places(kinds.size(), 0);
  for (size_t axis = 1; axis < kinds.size(); ++axis)
    places[axis] = places[axis - 1] + (kinds[axis] != kinds[axis - 1]);
  return places;
}

Wire padded(Wire result) {
  Wire x = result.in(0);
  const Ints amounts = ints_of(result.in(1));
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int32_t before = amounts[2 * axis];
    const int32_t after = amounts[2 * axis + 1];
    if (before == 0 && after == 0) continue;
    Wires operands = result.operands();
    operands[0] = as_rows(x, axis);
    operands[1] = constant(x, Array::of<int32_t>({3, 2}, {0, 0, before, after, 0, 0}));
    x = from_rows(reemit(result, operands), x, axis);
  }
  return x;
}

Wire sliced(Wire result) {
  const Wires operands = result.operands();
  require(is_static(operands[0].shape()),
          "LiteRT cannot slice this many axes if some are dynamic. Give the inputs fixed shapes");
  Wire x = operands[0];
  int axis = 0;
  for (const AxisSlice& part : axis_slices(result)) {
    require(part.begin != kUnknown, "at this rank, its bounds must be constants");
    Ints positions = sequence(part.count);
    for (int32_t& position : positions)
      position = static_cast<int32_t>(part.begin + position * part.step);
    if (positions != sequence(x.dim(axis)))
      x = from_rows(gather(as_rows(x, axis), ints(x, positions), 1), x, axis);
    ++axis;
  }
  return reshape(x, result.shape());
}

// Brings one axis to the front at a time, starting with the one that ends up last.
Wire transposed(Wire result) {
  Wire x = result.in(0);
  Ints current = sequence(x.rank());
  const Ints order = ints_of(result.in(1));
  for (auto wanted = order.rbegin(); wanted != order.rend(); ++wanted) {
    const auto place = std::ranges::find(current, normalize_axis(*wanted, x.rank()));
    const int axis = static_cast<int>(place - current.begin());
    Wires sizes = sizes_of(x);
    std::rotate(current.begin(), place, place + 1);
    std::rotate(sizes.begin(), sizes.begin() + axis, sizes.begin() + axis + 1);
    if (axis > 0) x = with_sizes(transpose(as_rows(x, axis), {1, 0, 2}), sizes);
  }
  return x;
}

Wire concatenated(Wire result) {
  const int axis = normalize_axis(result.options<fb::ConcatOptions>().axis(), result.rank());
  Wires parts = result.operands();
  for (Wire& part : parts) part = as_rows(part, axis);
  const Options options =
      Options::make(fb::CreateConcatOptions, 1, result.producer()->activation());
  return from_rows(reemit(result, parts, options), result.in(0), axis);
}

Wires split_up(Wire first) {
  const Wire x = first.in(1);
  const int axis = normalize_axis(ints_of(first.in(0)).at(0), x.rank());
  Wires parts = split(as_rows(x, axis), 1, static_cast<int>(first.producer()->outputs.size()));
  for (Wire& part : parts) part = from_rows(part, x, axis);
  return parts;
}

Wire expanded(Wire result) {
  Wires sizes = sizes_of(result.in(0));
  const int axis = normalize_axis(ints_of(result.in(1)).at(0), result.rank());
  sizes.insert(sizes.begin() + axis, int_scalar(result, 1));
  return with_sizes(result.in(0), sizes);
}

Wire reduced(Wire result, int most_axes) {
  const Op op = result.producer()->op;
  Wire x = result.in(0);
  Ints is_reduced(x.rank(), 0);
  for (const int32_t axis : ints_of(result.in(1))) is_reduced[normalize_axis(axis, x.rank())] = 1;
  Wires sizes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!is_reduced[axis]) {
      sizes.push_back(size_along(x, axis));
    } else if (result.rank() == x.rank()) {
      sizes.push_back(int_scalar(x, 1));
    }
  }
  // Where reduced and kept axes take turns, too few merge. Then some are reduced beforehand.
  while (places_by_kind(is_reduced).back() >= most_axes) {
    const auto first = std::ranges::find(is_reduced, 1);
    const int axis = static_cast<int>(first - is_reduced.begin());
    x = from_rows(reduce(op, as_rows(x, axis), {1}, true), x, axis);
    *first = 0;
  }
  const Ints places = places_by_kind(is_reduced);
  Ints axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (is_reduced[axis]) axes.push_back(places[axis]);
  }
  return with_sizes(reduce(op, merged(x, places, places.back() + 1), axes), sizes);
}

// For an op that works along the last axis. Rank 4 is one that they all take.
Wire by_rows(Wire result) {
  Wires operands = result.operands();
  const Wire x = operands[0];
  Ints places(x.rank(), 0);
  places.back() = 3;
  operands[0] = merged(x, places, 4);
  const Wire rows = reemit(result, operands);
  if (result.rank() != x.rank()) return rows;  // a dense layer that flattens its input anyway
  Wires sizes = sizes_of(x);
  sizes.back() = size_along(rows, -1);
  return with_sizes(rows, sizes);
}

// An op that broadcasts its operands over all axes but the last `kept`.
class Broadcast {
 public:
  Broadcast(Wire result, int kept)
      : result_(result), operands_(result.operands()), leading_(result.rank() - kept), kept_(kept) {
    for (Wire& x : operands_) {
      Wires sizes = sizes_of(x);
      sizes.insert(sizes.begin(), result.rank() - x.rank(), int_scalar(x, 1));
      x = with_sizes(x, sizes);
    }
    for (int axis = 0; axis < leading_; ++axis) sizes_.push_back(joint_size(axis));
  }

  // Axes along which the same operands repeat are merged. If over `most_axes` are left, the
  // repeating is done beforehand.
  Wire within(int most_axes) && {
    Ints places = places_by_kind(kinds());
    if (places.empty() || places.back() + 1 + kept_ > most_axes) {
      for (Wire& x : operands_) x = repeated(x);
      places.assign(leading_, 0);
    }
    const int count = (places.empty() ? 1 : places.back() + 1) + kept_;
    for (int axis = count - kept_; axis < count; ++axis) places.push_back(axis);
    for (Wire& x : operands_) x = merged(x, places, count);
    const Wire flat = reemit(result_, operands_);
    for (int axis = count - kept_; axis < count; ++axis) sizes_.push_back(size_along(flat, axis));
    return with_sizes(flat, sizes_);
  }

 private:
  Wire joint_size(int axis) const {
    if (result_.dim(axis) != kDynamic) return size_along(result_, axis);
    Wire joint;
    for (const Wire& x : operands_) {
      if (x.dim(axis) == 1) continue;
      const Wire size = size_along(x, axis);
      joint = joint ? select(equal(joint, 1), size, joint) : size;
    }
    return joint;
  }

  // By axis: a bit for each operand that spans it.
  Ints kinds() const {
    Ints kinds;
    for (int axis = 0; axis < leading_; ++axis) {
      int32_t kind = 0;
      int spanning = 0;
      bool is_dynamic = false;
      for (const Wire& x : operands_) {
        kind = 2 * kind + (x.dim(axis) != 1);
        spanning += x.dim(axis) != 1;
        is_dynamic = is_dynamic || x.dim(axis) == kDynamic;
      }
      // A dynamic size may turn out to be 1, and to repeat, so such an axis is a kind of its own.
      if (is_dynamic && spanning > 1) kind = -1 - axis;
      kinds.push_back(kind == 0 && axis > 0 ? kinds.back() : kind);
    }
    return kinds;
  }

  Wire repeated(Wire x) const {
    Wires sizes = sizes_;
    for (int axis = leading_; axis < x.rank(); ++axis) sizes.push_back(size_along(x, axis));
    return sizes.empty() ? x : broadcast_to(x, pack(sizes, 0));
  }

  Wire result_;
  // All of the result's rank.
  Wires operands_;
  int leading_;
  int kept_;
  // Of the result's leading axes.
  Wires sizes_;
};

Wires in_fewer_axes(Wire first, const OpRule& rule, int most_axes) {
  switch (rule.op) {
    case Op::PAD:
    case Op::PADV2:
      return {padded(first)};
    case Op::SLICE:
    case Op::STRIDED_SLICE:
      return {sliced(first)};
    case Op::TRANSPOSE:
      return {transposed(first)};
    case Op::CONCATENATION:
      return {concatenated(first)};
    case Op::SPLIT:
      return split_up(first);
    case Op::EXPAND_DIMS:
      return {expanded(first)};
    case Op::SUM:
    case Op::MEAN:
    case Op::REDUCE_MAX:
    case Op::REDUCE_MIN:
      return {reduced(first, std::min(kHighestDelegateRank, most_axes))};
    case Op::FULLY_CONNECTED:
    case Op::SOFTMAX:
    case Op::L2_NORMALIZATION:
    case Op::LOCAL_RESPONSE_NORMALIZATION:
      return {by_rows(first)};
    case Op::BATCH_MATMUL:
      return {Broadcast(first, 2).within(std::min(rule.highest_rank, most_axes))};
    default:
      require(rule.highest_broadcast <= rule.highest_rank || is_unary(rule.op),
              "LiteRT runs it only up to rank {}. Reshape its operands in the source model",
              rule.highest_rank);
      return {Broadcast(first, 0).within(
          std::min({rule.highest_rank, rule.highest_broadcast, most_axes}))};
  }
}

bool has_too_many_axes(Wire first, const OpRule& rule) {
  const Node& node = *first.producer();
  const Wires operands = first.operands();
  NodeTensors tensors{.outputs = {&first.tensor()}};
  for (const Wire& x : operands) tensors.inputs.push_back(x ? &x.tensor() : nullptr);
  const int rank = working_rank(rule, node, tensors);
  const auto may_repeat = [&](Wire x) {
    return !is_static(x.shape()) || x.shape() != first.shape();
  };
  return rank > rule.highest_rank || breaks_delegate(rule, node, tensors) ||
         (rank > rule.highest_broadcast && std::ranges::any_of(operands, may_repeat));
}

}  // namespace

std::vector<AxisSlice> axis_slices(Wire result) {
  const Wires operands = result.operands();
  std::vector<Value> values;
  values.reserve(operands.size());
  OpContext context{result.producer()};
  for (const Wire& operand : operands) {
    context.inputs.push_back(
        &values.emplace_back(Value::describing(operand.tensor(), operand.shape())));
    if (operand.is_constant()) values.back().view(operand.tensor().data);
  }
  return ResolvedSlice::of(context).axes;
}

Wires with_legal_axes(Wire first) {
  const OpRule* rule = stock_rule(first.producer()->op);
  return rule && has_too_many_axes(first, *rule) ? in_fewer_axes(first, *rule, limits::kRank)
                                                 : Wires();
}

Wires within_axes(Wire first, int most_axes) {
  return in_fewer_axes(first, *stock_rule(first.producer()->op), most_axes);
}

}  // namespace pare
