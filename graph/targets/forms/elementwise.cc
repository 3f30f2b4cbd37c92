// Forms that change only the shapes of a node's operands.
#include <algorithm>

#include "graph/targets/forms/forms.h"
#include "graph/targets/stock/fewer_axes.h"
#include "graph/targets/table.h"
#include "runtime/ops/unary.h"

namespace pare {
namespace {

bool is_select(Op op) { return op == Op::SELECT || op == Op::SELECT_V2; }

Wire spread(Wire x, const Shape& shape) { return broadcast_to(x, ints(x, shape)); }

// A vector is the condition of a SELECT's first axis, and of the last axis of a SELECT_V2.
Wire condition_of(Wire y) {
  const Wire condition = y.in(0);
  if (!y.is(Op::SELECT) || condition.rank() != 1) return condition;
  Shape shape(y.rank(), 1);
  if (y.rank() > 0) shape[0] = condition.dim(0);
  return reshape(condition, shape);
}

Wire with_four_axes(Wire y) {
  const Op op = y.producer()->op;
  const bool is_by_rows = op == Op::SOFTMAX || op == Op::LOG_SOFTMAX || op == Op::L2_NORMALIZATION;
  const bool converts = op == Op::CAST || op == Op::QUANTIZE || op == Op::DEQUANTIZE;
  Wires operands = y.operands();
  if (y.rank() > kImageRank && (is_unary(op) || is_by_rows || converts)) {
    const Wire rows = reshape(operands[0], {1, 1, -1, y.dim(-1)});
    return shaped_as(y, again(y, {rows}, rows.shape()));
  }
  if (!is_elementwise(op) && !is_by_rows) return {};
  if (y.rank() > kImageRank) return within_axes(y, kImageRank)[0];
  for (size_t i = 0; i < operands.size(); ++i) {
    // The GPU takes only that as a branch of one value.
    const bool stays_scalar = is_select(op) && i > 0 && operands[i].rank() == 0;
    if (!stays_scalar) operands[i] = as_image(operands[i]);
  }
  return operands == y.operands() ? Wire() : shaped_as(y, again(y, operands, image_shape(y)));
}

// For what four axes did not mend: a branch that is broadcast, or a batch that only a constant has.
Wire with_spread_operands(Wire y) {
  const Op op = y.producer()->op;
  if (!is_elementwise(op) || y.rank() != kImageRank) return {};
  Wires operands = y.operands();
  for (size_t i = is_select(op) ? 1 : 0; i < operands.size(); ++i) {
    Wire& x = operands[i];
    const bool lacks_batch = x.rank() > 0 && x.dim(0) != y.dim(0) && !constant_of(x);
    if (is_select(op) ? x.rank() > 0 : lacks_batch) x = spread(x, y.shape());
  }
  return operands == y.operands() ? Wire() : again(y, operands, y.shape());
}

Wire to_plain_reduction(Wire y) {
  const Op op = y.producer()->op;
  if (!y.in(1).is_constant()) return {};
  const Wire x = y.in(0);
  if (x.rank() == 0) return shaped_as(y, x);
  if (y.rank() == 0) return shaped_as(y, reduce(op, reshape(x, {1, 1, 1, -1}), {3}, true));
  if (x.rank() <= kImageRank)
    return y.in(1).type() == DataType::kInt32 ? Wire() : reemit(y, {x, ints(x, ints_of(y.in(1)))});
  // Scattered axes may take several steps, and partial sums would need a grid of their own.
  std::set<int> axes;
  for (const int32_t axis : ints_of(y.in(1))) axes.insert(normalize_axis(axis, x.rank()));
  if (axes.empty()) return shaped_as(y, x);
  const bool is_scattered = *axes.rbegin() - *axes.begin() >= std::ssize(axes);
  const bool sums_steps = (op == Op::SUM || op == Op::MEAN) && x.tensor().is_quantized();
  return is_scattered && sums_steps ? Wire() : within_axes(y, kImageRank)[0];
}

}  // namespace

bool is_elementwise(Op op) {
  using enum Op;
  constexpr std::array kOthers = {ADD,
                                  SUB,
                                  MUL,
                                  DIV,
                                  FLOOR_DIV,
                                  FLOOR_MOD,
                                  POW,
                                  MAXIMUM,
                                  MINIMUM,
                                  ATAN2,
                                  ADD_N,
                                  EQUAL,
                                  NOT_EQUAL,
                                  LESS,
                                  LESS_EQUAL,
                                  GREATER,
                                  GREATER_EQUAL,
                                  LOGICAL_AND,
                                  LOGICAL_OR,
                                  LOGICAL_NOT,
                                  SELECT,
                                  SELECT_V2,
                                  SQUARED_DIFFERENCE,
                                  BITWISE_XOR,
                                  RIGHT_SHIFT};
  return is_unary(op) || std::ranges::count(kOthers, op) > 0;
}

Wire to_select(Wire y) {
  if (!is_select(y.producer()->op)) return {};
  Wires operands = {condition_of(y), y.in(1), y.in(2)};
  for (Wire& x : operands) x = spread(x, y.shape());
  return y.is(Op::SELECT) && operands == y.operands() ? Wire() : emit(Op::SELECT, operands);
}

Wire to_select_v2(Wire y) { return select(condition_of(y), y.in(1), y.in(2)); }

Wire with_distinct_operands(Wire y) {
  Wires operands = y.operands();
  if (y.producer()->op == Op::CONCATENATION) return {};
  for (auto x = operands.begin(); x != operands.end(); ++x) {
    if (*x && !x->tensor().is_constant() && std::find(operands.begin(), x, *x) != x)
      *x = emit(Op::RESHAPE, {*x, ints(y, x->shape())});
  }
  return operands == y.operands() ? Wire() : again(y, operands, y.shape());
}

std::vector<Rewrite> elementwise_forms() {
  std::vector<Rewrite> forms = {{"with_four_axes", on_one_output<with_four_axes>},
                                {"with_spread_operands", on_one_output<with_spread_operands>}};
  for (const Op op : {Op::SUM, Op::MEAN, Op::REDUCE_MAX, Op::REDUCE_MIN})
    forms.push_back({"to_plain_reduction", on_one_output<to_plain_reduction>, op});
  return forms;
}

}  // namespace pare
