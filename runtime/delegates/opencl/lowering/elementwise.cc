// Functions of one or two values, and changes between floats and 8 bits.
#include <bit>
#include <cmath>

#include "runtime/delegates/opencl/lowering/families.h"

namespace pare::opencl {
namespace {

constexpr int kByteValues = 256;

Run run_over(const Value& x) {
  return {.jobs = to_dimension(ceiling_of(x.size(), kVector)), .size = to_dimension(x.size())};
}

Function function_of(const OpContext& context) {
  static constexpr std::pair<Op, Function> kFunctions[] = {
      {Op::ABS, kAbs},     {Op::NEG, kNegate},        {Op::SIGN, kSign},   {Op::SQUARE, kSquare},
      {Op::SQRT, kRoot},   {Op::RSQRT, kInverseRoot}, {Op::EXP, kExp},     {Op::LOG, kLog},
      {Op::FLOOR, kFloor}, {Op::CEIL, kCeil},         {Op::ROUND, kRound}, {Op::ELU, kElu},
      {Op::TANH, kTanh},   {Op::GELU, kGelu}};
  if (context.node->op == Op::GELU && context.options<fb::GeluOptions>().approximate())
    return kTanhGelu;
  for (const auto& [op, function] : kFunctions) {
    if (op == context.node->op) return function;
  }
  fail("it has no kernel for {} of floats", op_name(*context.node));
}

Operation operation_of(Op op) {
  static constexpr std::pair<Op, Operation> kOperations[] = {
      {Op::ADD, kAdd},        {Op::SUB, kSubtract},    {Op::MUL, kMultiply},
      {Op::DIV, kDivide},     {Op::POW, kPower},       {Op::SQUARED_DIFFERENCE, kSquaredGap},
      {Op::MAXIMUM, kLarger}, {Op::MINIMUM, kSmaller}, {Op::PRELU, kPrelu}};
  return std::ranges::find(kOperations, op, &std::pair<Op, Operation>::first)->second;
}

void add_scales(Binary& binary, const OpContext& context) {
  require(binary.operation != kDivide && binary.operation != kPower, "it takes only floats for {}",
          op_name(*context.node));
  binary.a_zero = zero_of(context.in(0));
  binary.b_zero = zero_of(context.in(1));
  if (binary.operation == kMultiply) {
    binary.result = scale_of(product_requantizer(context).multiplier);
  } else if (binary.operation == kPrelu) {
    const PreluRequantizers requantizers = PreluRequantizers::of(context);
    binary.a = scale_of(requantizers.positive.multiplier);
    binary.result = scale_of(requantizers.negative.multiplier);
  } else {
    const CommonScale common = CommonScale::of(context);
    binary.left_shift = common.a.left_shift;
    binary.a = scale_of(common.a.multiplier);
    binary.b = scale_of(common.b.multiplier);
    binary.result = scale_of(common.output.multiplier);
  }
}

// Numbers the floats in rising order, and back: the function undoes itself.
int32_t ordered(int32_t bits) { return bits < 0 ? bits ^ INT32_MAX : bits; }

// For each value on the device, the least float that is quantized to it or to a larger one.
std::vector<float> quantization_bounds(const Value& y) {
  require(y.scale() > 0 && std::isfinite(y.scale()), "its scale is not a positive number");
  const auto float_at = [](int64_t place) {
    return std::bit_cast<float>(ordered(static_cast<int32_t>(place)));
  };
  const IntegerRange range = range_of(y.type);
  std::vector<float> bounds;
  for (int32_t stored = range.min; stored <= range.max; ++stored) {
    int64_t low = ordered(std::bit_cast<int32_t>(-INFINITY));
    int64_t high = ordered(std::bit_cast<int32_t>(INFINITY));
    while (low < high) {
      const int64_t middle = low + (high - low) / 2;
      if (quantize_value(float_at(middle), y.scale(), y.zero_point(), range) >= stored) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    bounds.push_back(float_at(low));
  }
  return bounds;
}

}  // namespace

void lower_unary(PlanBuilder& plan, const OpContext& context) {
  const Value& x = context.in();
  const Slot input = plan.slot_of(context.node->inputs[0]);
  if (is_8bit(x.type) && (context.node->op == Op::SQRT || context.node->op == Op::RSQRT)) {
    require(x.zero_point() == range_of(x.type).min,
            "its input may be below zero, which the device could not report");
  }
  Finish finish = plain_finish();
  if (absorb(finish, context)) {
    return copy(plan, x.type, {to_dimension(x.size())}, input, {{1}},
                fused_target(plan, context, finish), {{1}});
  }
  Run run = run_over(x);
  run.function = function_of(context);
  const Target y = fused_target(plan, context, finish);
  plan.launch("unary", x.type, {run.jobs}, {plan.record(run), y.values, y.finish, input});
}

void lower_binary(PlanBuilder& plan, const OpContext& context) {
  const Slot a = plan.slot_of(context.node->inputs[0]);
  const Slot b = plan.slot_of(context.node->inputs[1]);
  const Shape& shape = context.out().shape;
  Binary binary{walk_of(shape, {{strides_of(shape)},
                                {broadcast_strides(context.in(0).shape, shape)},
                                {broadcast_strides(context.in(1).shape, shape)}}),
                operation_of(context.node->op)};
  const bool picks = binary.operation == kLarger || binary.operation == kSmaller;
  if (is_8bit(context.in().type) && !picks) add_scales(binary, context);
  const Target y =
      fused_target(plan, context, picks ? activation_of(context) : activation_of_steps(context));
  plan.launch("binary", context.in().type, {binary.walk.jobs},
              {plan.record(binary), y.values, y.finish, a, b});
}

void lower_add_n(PlanBuilder& plan, const OpContext& context) {
  const std::vector<TensorId>& terms = context.node->inputs;
  const Value& y = context.out();
  const Binary binary{walk_of({to_dimension(y.size())}, {{{1}}, {{1}}, {{1}}}), kAdd};
  if (terms.size() == 1) return lower_reshape(plan, context);
  Slot sum = plan.slot_of(terms[0]);
  for (size_t i = 1; i < terms.size(); ++i) {
    const Target next = i + 1 == terms.size()
                            ? fused_target(plan, context, plain_finish())
                            : plain_target(plan, plan.temporary(y.type, y.size()));
    plan.launch("binary", y.type, {binary.walk.jobs},
                {plan.record(binary), next.values, next.finish, sum, plan.slot_of(terms[i])});
    sum = next.values;
  }
}

void lower_quantize(PlanBuilder& plan, const OpContext& context) {
  const Value& y = context.out();
  require(is_8bit(y.type), "its output must have 8 bits");
  if (context.in().type != DataType::kFloat32) return lower_unary(plan, context);
  Run run = run_over(y);
  run.zero = zero_of(y);
  const Target target = fused_target(plan, context, plain_finish());
  plan.launch("quantize", y.type, {run.jobs},
              {plan.record(run), target.values, target.finish,
               plan.slot_of(context.node->inputs[0]), plan.table(quantization_bounds(y))});
}

void lower_to_float(PlanBuilder& plan, const OpContext& context) {
  const Value& x = context.in();
  const Slot input = plan.slot_of(context.node->inputs[0]);
  if (x.type == context.out().type) return lower_reshape(plan, context);
  require(is_8bit(x.type) && context.out().type == DataType::kFloat32,
          "it takes only 8-bit values to float32");
  require(!x.quantization->per_channel(), "its input needs one scale and zero point");
  std::vector<int32_t> stored;
  for (int32_t i = 0; i < kByteValues; ++i) stored.push_back(i - device_offset(x.type));
  const Array reals = dequantize(Array::vector(std::move(stored)),
                                 context.node->op == Op::CAST ? Quantization() : *x.quantization);
  const Run run = run_over(x);
  plan.launch("dequantize", x.type, {run.jobs},
              {plan.record(run), plan.slot_of(context.node->outputs[0]), input,
               plan.table(reals.as<float>())});
}

}  // namespace pare::opencl
