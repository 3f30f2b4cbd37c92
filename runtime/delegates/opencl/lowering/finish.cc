#include "runtime/delegates/opencl/lowering/finish.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/ops/unary.h"

namespace pare::opencl {
namespace {

bool absorb_on_floats(Finish& finish, const OpContext& context) {
  const auto bend = [&](Curve curve) {
    finish.curve = curve;
    return true;
  };
  if (finish.curve != kNoCurve) return false;
  if (const std::optional<Clamp> next = rectifier_bounds(context.node->op)) {
    finish.least = (*next)(finish.least);
    finish.most = (*next)(finish.most);
    return true;
  }
  switch (context.node->op) {
    case Op::LEAKY_RELU:
      finish.slope = context.options<fb::LeakyReluOptions>().alpha();
      return bend(kLeakyRelu);
    case Op::HARD_SWISH:
      return bend(kHardSwish);
    case Op::LOGISTIC:
      return bend(kLogistic);
    default:
      return false;
  }
}

// Files spell swish as x * LOGISTIC(x).
bool absorb_swish(Finish& finish, const OpContext& logistic, const OpContext& product) {
  const Value& x = logistic.in();
  if (!is_8bit(x.type)) {
    if (finish.curve != kNoCurve || product.node->activation() != Activation::NONE) return false;
    finish.curve = kSwish;
    return true;
  }
  const ByteTable gates = unary_table(logistic);
  const Requantizer requantize = product_requantizer(product);
  const ByteTable table = make_table(x.type, x.type, [&](int32_t stored) {
    const int gate = gates[static_cast<uint8_t>(stored)] ^ device_offset(x.type);
    return requantize((stored - x.zero_point()) * (gate - zero_of(logistic.out())));
  });
  add_table(finish, table, x.type, x.type);
  return true;
}

// Whether `finish` took on the work of all the nodes that read a tensor.
bool absorb_readers(const PlanBuilder& plan, Finish& finish, TensorId tensor) {
  const std::span<const NodeId> readers = plan.private_readers(tensor);
  if (readers.empty()) return false;
  const OpContext& first = plan.graph().context(readers.front());
  const OpContext& last = plan.graph().context(readers.back());
  if (first.node->input(0) != tensor) return false;
  if (readers.size() == 1) return absorb(finish, first);
  return readers.size() == 2 && first.node->op == Op::LOGISTIC && last.node->op == Op::MUL &&
         std::ranges::equal(plan.private_readers(first.node->outputs[0]), readers.subspan(1)) &&
         absorb_swish(finish, first, last);
}

}  // namespace

Finish plain_finish() {
  Finish finish{.least = -INFINITY, .most = INFINITY, .high = UINT8_MAX};
  std::iota(std::begin(finish.table), std::end(finish.table), 0);
  return finish;
}

Finish activation_of(const OpContext& context) {
  Finish finish = plain_finish();
  const Value& y = context.out();
  if (is_8bit(y.type)) {
    const IntegerRange range = stored_range(context.node->activation(), y);
    finish.low = range.min + device_offset(y.type);
    finish.high = range.max + device_offset(y.type);
  } else {
    const Clamp clamp = Clamp::of(context.node->activation());
    finish.least = clamp.min;
    finish.most = clamp.max;
  }
  return finish;
}

Finish activation_of_steps(const OpContext& context) {
  Finish finish = activation_of(context);
  if (is_8bit(context.out().type)) finish.zero = zero_of(context.out());
  return finish;
}

void add_table(Finish& finish, const ByteTable& table, DataType from, DataType to) {
  finish.curve = kTable;
  for (unsigned char& entry : finish.table)
    entry = table[entry ^ device_offset(from)] ^ device_offset(to);
}

bool absorb(Finish& finish, const OpContext& context) {
  const Op op = context.node->op;
  if (!is_unary(op) && op != Op::QUANTIZE) return false;
  const Value& x = context.in();
  const Value& y = context.out();
  if (!is_8bit(x.type)) return absorb_on_floats(finish, context);
  add_table(finish, op == Op::QUANTIZE ? requantization_table(x, y) : unary_table(context), x.type,
            y.type);
  return true;
}

Target plain_target(PlanBuilder& plan, Slot values) {
  return {values, plan.record(plain_finish())};
}

Target fused_target(PlanBuilder& plan, const OpContext& context, Finish finish) {
  TensorId result = context.node->outputs[0];
  while (absorb_readers(plan, finish, result)) {
    const std::span<const NodeId> readers = plan.private_readers(result);
    for (const NodeId reader : readers) plan.fuse(reader);
    result = plan.graph().context(readers.back()).node->outputs[0];
  }
  return {plan.slot_of(result), plan.record(finish)};
}

}  // namespace pare::opencl
