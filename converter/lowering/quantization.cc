// FakeQuant nodes, and weights stored in 8 bits.
#include <algorithm>
#include <cmath>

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

}  // namespace

std::vector<Rule> quantization_rules() {
  return {
      {"FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
       lower_fake_quant},
      {"Dequantize", lower_dequantize},
  };
}

}  // namespace pare
