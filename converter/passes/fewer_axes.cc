#include "converter/passes/fewer_axes.h"

#include <algorithm>

#include "runtime/ops/slice.h"

namespace pare {
namespace {

// Calls change(rows) on `x` seen as [before, one axis, after], where it may resize the middle.
template <typename Change>
Wire along_axis(Wire x, int axis, const Change& change) {
  Shape shape = x.shape();
  const Wire changed = change(reshape(x, {to_dimension(element_count(shape, 0, axis)), shape[axis],
                                          to_dimension(element_count(shape, axis + 1, x.rank()))}));
  shape[axis] = changed.dim(1);
  return reshape(changed, shape);
}

Wire padded(Wire result) {
  Wire x = result.in(0);
  const Ints amounts = ints_of(result.in(1));
  for (size_t axis = 0; 2 * axis < amounts.size(); ++axis) {
    if (amounts[2 * axis] == 0 && amounts[2 * axis + 1] == 0) continue;
    x = along_axis(x, static_cast<int>(axis), [&](Wire rows) {
      Wires operands = result.operands();
      operands[0] = rows;
      operands[1] = constant(
          x, Array::of<int32_t>({3, 2}, {0, 0, amounts[2 * axis], amounts[2 * axis + 1], 0, 0}));
      return reemit(result, operands);
    });
  }
  return x;
}

Wire sliced(Wire result) {
  const Wires operands = result.operands();
  std::vector<Value> values;
  values.reserve(operands.size());
  OpContext context{result.producer()};
  for (const Wire& operand : operands) {
    context.inputs.push_back(
        &values.emplace_back(Value::describing(operand.tensor(), operand.shape())));
    if (operand.is_constant()) values.back().view(operand.tensor().data);
  }
  Wire x = operands[0];
  int axis = 0;
  for (const AxisSlice& part : ResolvedSlice::of(context).axes) {
    require(part.begin != kUnknown, "at this rank, its bounds must be constants");
    Ints positions = sequence(part.count);
    for (int32_t& position : positions)
      position = static_cast<int32_t>(part.begin + position * part.step);
    if (positions != sequence(x.dim(axis)))
      x = along_axis(x, axis, [&](Wire rows) { return gather(rows, ints(x, positions), 1); });
    ++axis;
  }
  return x;
}

// Brings one axis to the front at a time, starting with the one that ends up last.
Wire transposed(Wire result) {
  Wire x = result.in(0);
  Ints current = sequence(x.rank());
  const Ints order = ints_of(result.in(1));
  for (auto wanted = order.rbegin(); wanted != order.rend(); ++wanted) {
    const auto place = std::ranges::find(current, *wanted);
    const int axis = static_cast<int>(place - current.begin());
    Shape shape = x.shape();
    const Wire rows = reshape(x, {to_dimension(element_count(shape, 0, axis)), shape[axis], -1});
    std::rotate(current.begin(), place, place + 1);
    std::rotate(shape.begin(), shape.begin() + axis, shape.begin() + axis + 1);
    x = reshape(transpose(rows, {1, 0, 2}), shape);
  }
  return x;
}

// Broadcasts the operands, and merges all axes but the last `kept` into one.
Wire flattened(Wire result, int kept) {
  Wires operands = result.operands();
  const Shape whole = result.shape();
  for (Wire& x : operands) {
    const Shape own = x.shape();
    Shape full(whole.begin(), whole.end() - kept);
    Shape flat = {-1};
    for (Shape* shape : {&full, &flat}) shape->insert(shape->end(), own.end() - kept, own.end());
    x = reshape(broadcast_to(x, ints(x, full)), flat);
  }
  return reemit(result, operands);
}

Wire rearranged(Wire result) {
  switch (result.producer()->op) {
    case Op::PAD:
    case Op::PADV2:
      return padded(result);
    case Op::SLICE:
    case Op::STRIDED_SLICE:
      return sliced(result);
    case Op::TRANSPOSE:
      return transposed(result);
    case Op::BATCH_MATMUL:
      return flattened(result, 2);
    case Op::LOCAL_RESPONSE_NORMALIZATION:
    case Op::L2_NORMALIZATION:
      fail("LiteRT runs it only up to rank 4");
    default:
      return flattened(result, 0);
  }
}

}  // namespace

Wire in_fewer_axes(Wire result) {
  require(
      std::ranges::all_of(result.operands(), [](Wire x) { return is_static(x.shape()); }) &&
          element_count(result.shape()) > 0,
      "LiteRT cannot run it at rank {} with dynamic or empty shapes. Give the inputs fixed shapes",
      result.rank());
  return reshape(rearranged(result), result.shape());
}

}  // namespace pare
