#include "runtime/ops/arithmetic.h"

#include <bit>
#include <cmath>

namespace pare {

Clamp Clamp::of(Activation activation) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  switch (activation) {
    case Activation::NONE:
      return {-kInfinity, kInfinity};
    case Activation::RELU:
      return {0, kInfinity};
    case Activation::RELU6:
      return {0, 6};
    case Activation::RELU_N1_TO_1:
      return {-1, 1};
    default:
      fail("fused activation {} is not supported", static_cast<int>(activation));
  }
}

IntegerRange stored_range(Activation activation, const Value& output) {
  const Clamp clamp = Clamp::of(activation);
  const IntegerRange whole = range_of(output.type);
  if (activation == Activation::NONE) return whole;
  return {quantize_value(clamp.min, output.scale(), output.zero_point(), whole),
          quantize_value(clamp.max, output.scale(), output.zero_point(), whole)};
}

std::vector<Requantizer> channel_requantizers(const OpContext& context, const Value& input,
                                              const Value& weights, int32_t channels) {
  const Quantization& q = *weights.quantization;
  // In TensorFlow 2.19 a dense layer still rounds twice, and one result in a thousand is a step
  // off.
  const bool is_dense = context.node->op == Op::FULLY_CONNECTED;
  std::vector<Requantizer> result;
  for (int32_t channel = 0; channel < channels; ++channel) {
    const double product = static_cast<double>(input.scale()) * q.scale(channel);
    result.push_back(Requantizer::of(Multiplier::of(product / context.out().scale()), context.out(),
                                     context.node->activation()));
    result.back().rounds_once = is_dense;
  }
  return result;
}

CommonScale CommonScale::of(const OpContext& context) {
  const Value& a = context.in(0);
  const Value& b = context.in(1);
  const bool squares = context.node->op == Op::SQUARED_DIFFERENCE;
  // As far as 32 bits have room for the sum, or for the square.
  const int left_shift = is_8bit(a.type) ? (squares ? 7 : 20) : (squares ? 0 : 15);
  require(is_8bit(a.type) || (a.zero_point() == 0 && b.zero_point() == 0),
          "in 16 bits its operands cannot have zero points");
  const double coarse = 2.0 * std::max(a.scale(), b.scale());
  const double fine = std::ldexp(coarse, -left_shift);
  const auto operand = [&](const Value& x) {
    return Operand{x.zero_point(), Multiplier::of(x.scale() / coarse), left_shift};
  };
  const double factor = (squares ? fine * fine : fine) / context.out().scale();
  require(factor < 1 || (!is_8bit(a.type) && context.node->op != Op::ADD),
          "stock LiteRT aborts on it: its output's scale is too fine for its operands'");
  return {operand(a), operand(b),
          Requantizer::of(Multiplier::of(factor), context.out(), context.node->activation())};
}

ComparedOperand ComparedOperand::of(const Value& operand) {
  require(operand.scale() != 1, "stock LiteRT aborts on it: an operand has the scale 1");
  return {operand.zero_point(), Multiplier::of(operand.scale())};
}

Requantizer product_requantizer(const OpContext& context) {
  const float a = context.in(0).scale();
  const float b = context.in(1).scale();
  // In float, as in TFLite, unless that overflows, as the scales of a mask of 1e30 do.
  // Newer releases work in double, which only a result of 16 bits shows.
  const float rounded = a * b / context.out().scale();
  const bool in_double =
      std::isinf(rounded) || (context.node->op == Op::MUL && !is_8bit(context.out().type));
  const double factor = in_double ? double{a} * b / context.out().scale() : rounded;
  return Requantizer::of(Multiplier::of(factor), context.out(), context.node->activation());
}

PreluRequantizers PreluRequantizers::of(const OpContext& context) {
  const float factor = context.in().scale() / context.out().scale();
  return {Requantizer::of(Multiplier::of(factor), context.out()), product_requantizer(context)};
}

Requantizer sum_requantizer(const OpContext& context, int64_t count) {
  Multiplier m = Multiplier::of(static_cast<double>(context.in().scale()) / context.out().scale());
  if (context.node->op == Op::MEAN && count > 0) {
    // The division by the count truncates the mantissa, as in TFLite.
    const int bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(count))) - 1;
    const int shift = std::min({bits, 32, 31 + m.shift});
    m = {static_cast<int32_t>((int64_t{m.mantissa} << shift) / count), m.shift - shift};
  }
  return Requantizer::of(m, context.out());
}

ByteTable make_table(DataType input, DataType output,
                     const std::function<int64_t(int32_t)>& function) {
  ByteTable table{};
  const IntegerRange range = range_of(output);
  for (int32_t stored = range_of(input).min; stored <= range_of(input).max; ++stored) {
    table[static_cast<uint8_t>(stored)] =
        static_cast<uint8_t>(std::clamp<int64_t>(function(stored), range.min, range.max));
  }
  return table;
}

ByteTable requantization_table(const Value& input, const Value& output, Activation activation) {
  const Requantizer requantize = Requantizer::of(
      Multiplier::of(static_cast<double>(input.scale()) / output.scale()), output, activation);
  return make_table(input.type, output.type,
                    [&](int32_t stored) { return requantize(stored - input.zero_point()); });
}

Kernel table_kernel(const OpContext& context, const ByteTable& table) {
  return [&x = context.in(), &y = context.out(), table] {
    std::transform(x.as<uint8_t>(), x.as<uint8_t>() + x.size(), y.as<uint8_t>(),
                   [&](uint8_t byte) { return table[byte]; });
  };
}

}  // namespace pare
