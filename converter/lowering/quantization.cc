// FakeQuant and QuantizeAndDequantize nodes, and weights stored in 8 bits.
#include <algorithm>
#include <cmath>
#include <limits>

#include "converter/building/fake_quant.h"
#include "converter/lowering/call.h"

namespace pare {
namespace {

Lowered lower_fake_quant(const Call& c) {
  const bool from_inputs = c.op() != "FakeQuantWithMinMaxArgs";
  const auto bounds = [&](size_t operand, std::string_view key, float fallback) {
    require(
        !from_inputs || c[operand].is_constant(),
        "its range must be constant. If it is still being learned, export the graph for inference");
    return from_inputs ? c[operand].values().to_vector<float>()
                       : std::vector{c.attr.real(key, fallback)};
  };
  const std::vector<float> lows = bounds(1, "min", -6);
  const std::vector<float> highs = bounds(2, "max", 6);
  return fake_quantize(c[0], lows, highs, c.attr.integer("num_bits", 8),
                       c.attr.flag("narrow_range"));
}

// The real values of integers whose range TensorFlow gives by its two ends.
Wire dequantized(Wire stored, Wire low, Wire high, const std::string& mode, bool narrow) {
  const IntegerRange range = range_of(stored.type());
  const Wire values = cast(stored, DataType::kFloat32);
  if (mode == "SCALED") {
    const Wire upward = high / range.max;
    return values *
           (range.min == 0 ? upward : maximum(low / (range.min + (narrow ? 1 : 0)), upward));
  }
  const Wire step = (high - low) / (static_cast<double>(range.max) - range.min);
  const Wire start =
      mode == "MIN_FIRST" ? select(equal(step, 0), low, unary(Op::ROUND, low / step) * step) : low;
  return (range.min == 0 ? values : values - range.min) * step + start;
}

Lowered lower_dequantize(const Call& c) {
  const int32_t axis = c.attr.integer("axis", -1);
  Wire low = c[1];
  Wire high = c[2];
  for (int i = axis + 1; axis >= 0 && i < c[0].rank(); ++i) {
    low = expand_dims(low, -1);
    high = expand_dims(high, -1);
  }
  return dequantized(c[0], low, high, c.attr.text("mode", "MIN_COMBINED"),
                     c.attr.flag("narrow_range"));
}

// The range of a QuantizeAndDequantize node, in a shape that broadcasts along its axis.
std::pair<Wire, Wire> range_to_round(const Call& c, bool is_given) {
  const Wire x = c[0];
  const int32_t axis = c.attr.integer("axis", -1);
  Ints others = sequence(x.rank());
  Shape shape;
  if (axis != -1) {
    const int own = normalize_axis(axis, x.rank());
    others.erase(others.begin() + own);
    shape.assign(x.rank() - own, 1);
    shape[0] = -1;
  }
  Wires ends = c.op() == "QuantizeAndDequantize" ? Wires{scalar(x, c.attr.real("input_min", 0)),
                                                         scalar(x, c.attr.real("input_max", 0))}
                                                 : Wires{c[1], c[2]};
  if (!is_given) ends = {reduce(Op::REDUCE_MIN, x, others), reduce(Op::REDUCE_MAX, x, others)};
  return {reshape(ends[0], shape), reshape(ends[1], shape)};
}

// Zero is on the grid, and whichever end of the range needs the coarser step sets it. The order of
// the float operations is TensorFlow's, so that ties fall alike.
Lowered lower_quantize_and_dequantize(const Call& c) {
  constexpr int32_t kMostBits = 62;
  const bool is_third = c.op() == "QuantizeAndDequantizeV3";
  const int32_t bits = is_third ? c.integer(3) : c.attr.integer("num_bits", 8);
  require(bits > 0 && bits <= kMostBits, "it cannot round to {} bits", bits);
  const bool is_signed = c.attr.flag("signed_input", true);
  const bool is_given = c.attr.flag("range_given", is_third);
  const double greatest = std::ldexp(1, is_signed ? bits - 1 : bits) - 1;
  const double spare = c.attr.flag("narrow_range") ? 0 : 1;
  const double least = is_signed ? -greatest - spare : 0;
  const auto [low, high] = range_to_round(c, is_given);
  // The steps in a unit that take `end` to `stored`, if both are on one side of zero.
  const auto gain_for = [](Wire end, double stored) {
    const Wire reaches = less(0, end * stored);
    return select(reaches, stored / select(reaches, end, 1), std::numeric_limits<float>::max());
  };
  const Wire from_low = gain_for(low, least);
  const Wire from_high = gain_for(high, greatest);
  const Wire by_low = less(from_low, from_high);
  const Wire step = select(by_low, low / (least == 0 ? 1 : least), high / greatest);
  const Wire first = select(by_low, low, step * least);
  const Wire last = select(by_low, step * greatest, high);
  const Wire steps =
      (is_given ? maximum(minimum(c[0], last), first) : c[0]) * minimum(from_low, from_high);
  const bool ties_up = c.attr.text("round_mode", "HALF_TO_EVEN") == "HALF_UP";
  const Wire y = (ties_up ? unary(Op::FLOOR, steps + 0.5) : unary(Op::ROUND, steps)) * step;
  if (y.is_constant() && bits == 8 && step.rank() == 0) {
    y.builder().annotate(y).quantization = {.min = first.values().to_vector<float>(),
                                            .max = last.values().to_vector<float>()};
  }
  return y;
}

}  // namespace

std::vector<Rule> quantization_rules() {
  return {
      {"FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
       lower_fake_quant},
      {"QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 "
       "QuantizeAndDequantizeV4",
       lower_quantize_and_dequantize},
      {"Dequantize", lower_dequantize},
  };
}

}  // namespace pare
