// Elementwise ops of two operands, comparisons, logic and bits.
#include <algorithm>
#include <cmath>
#include <limits>

#include "converter/building/math.h"
#include "converter/lowering/program.h"

namespace pare {
namespace {

template <Op kOp>
Lowered direct(const Call& c) {
  return binary(kOp, c[0], c[1]);
}

// The remainder with the dividend's sign.
Wire truncated_remainder(Wire a, Wire b) {
  const Wire rest = binary(Op::FLOOR_MOD, math::abs(a), math::abs(b));
  return select(less(a, 0), 0 - rest, rest);
}

// Runs `function` on int32, which holds every narrower integer.
Wire on_words(const Call& c, Wire (*function)(Wire, Wire, int bits)) {
  const DataType type = c[0].type();
  require(type != DataType::kInt64, "LiteRT has no bit operations on int64. Use int32");
  return cast(function(cast(c[0], DataType::kInt32), cast(c[1], DataType::kInt32),
                       static_cast<int>(8 * size_of(type))),
              type);
}

// a + b = (a xor b) + 2 * (a and b). Halving first keeps the sum from overflowing.
Wire bitwise_and(Wire a, Wire b, int /*bits*/) {
  const auto half = [](Wire x) { return binary(Op::RIGHT_SHIFT, x, 1); };
  const auto low_bit = [](Wire x) { return binary(Op::FLOOR_MOD, x, 2); };
  return half(a) + half(b) - half(binary(Op::BITWISE_XOR, a, b)) + low_bit(a) * low_bit(b);
}

Wire shift_count(Wire count, int bits) { return minimum(maximum(count, 0), bits - 1); }

Wire left_shift(Wire a, Wire count, int bits) {
  Ints powers;
  for (int i = 0; i < bits; ++i) powers.push_back(static_cast<int32_t>(1U << i));
  return a * gather(ints(a, powers), shift_count(count, bits));
}

// Stock chooses no strings. Where all come from constants, it can choose their places in one list.
Wire select_strings(Wire condition, Wire if_true, Wire if_false) {
  std::vector<std::string_view> texts;
  const auto places_of = [&](Wire strings) {
    const bool is_looked_up = strings.is(Op::GATHER) && strings.in(0).rank() == 1;
    const Wire list = is_looked_up ? strings.in(0) : strings;
    require(list.is_constant(),
            "LiteRT can choose only among constant strings, or those from a table");
    const Wire places =
        is_looked_up
            ? cast(strings.in(1), DataType::kInt32)
            : reshape(ints(list, sequence(to_dimension(list.values().size()))), list.shape());
    const auto first = static_cast<double>(texts.size());
    std::ranges::copy(list.tensor().data.as<std::string_view>(), std::back_inserter(texts));
    return places + first;
  };
  const Wire true_places = places_of(if_true);
  const Wire places = select(condition, true_places, places_of(if_false));
  return gather(constant(places, Array::of_strings({to_dimension(std::ssize(texts))}, texts)),
                places);
}

Lowered lower_select(const Call& c) {
  Wire condition = c[0];
  // The first version lets a vector choose whole rows.
  while (c.op() == "Select" && condition.rank() > 0 && condition.rank() < c[1].rank())
    condition = expand_dims(condition, -1);
  if (c[1].type() == DataType::kString) return select_strings(condition, c[1], c[2]);
  return select(condition, c[1], c[2]);
}

Lowered lower_add_n(const Call& c) {
  Wire sum = c[0];
  for (size_t i = 1; i < c.count(); ++i) sum = sum + c[i];
  return sum;
}

Lowered lower_bias_add(const Call& c) {
  Wire bias = c[1];
  for (int axis = 2; c.channels_first() && axis < c[0].rank(); ++axis) bias = expand_dims(bias, -1);
  return c[0] + bias;
}

Lowered lower_cast(const Call& c) {
  const DataType type = c.attr.type("DstT", DataType::kFloat32);
  c.program.inform_of_precision(c.attr.at("DstT").type());
  return math::convert(c[0], type);
}

// LiteRT's arithmetic saturates at the largest float, so that has to count as infinite.
constexpr double kLargest = std::numeric_limits<float>::max();

}  // namespace

std::vector<Rule> arithmetic_rules() {
  return {
      {"Add AddV2", direct<Op::ADD>},
      {"Sub", direct<Op::SUB>},
      {"Mul", direct<Op::MUL>},
      {"Div RealDiv TruncateDiv",
       [](const Call& c) -> Lowered {
         require(c.op() != "TruncateDiv" || !is_float(c[0].type()),
                 "it is supported for integers only");
         return c[0] / c[1];
       }},
      {"FloorDiv", [](const Call& c) -> Lowered { return math::floor_divide(c[0], c[1]); }},
      {"FloorMod", direct<Op::FLOOR_MOD>},
      {"Pow", direct<Op::POW>},
      {"Maximum", direct<Op::MAXIMUM>},
      {"Minimum", direct<Op::MINIMUM>},
      {"SquaredDifference", direct<Op::SQUARED_DIFFERENCE>},
      {"Atan2", direct<Op::ATAN2>},
      {"Equal", direct<Op::EQUAL>},
      {"NotEqual", direct<Op::NOT_EQUAL>},
      {"Less", direct<Op::LESS>},
      {"LessEqual", direct<Op::LESS_EQUAL>},
      {"Greater", direct<Op::GREATER>},
      {"GreaterEqual", direct<Op::GREATER_EQUAL>},
      {"LogicalAnd", direct<Op::LOGICAL_AND>},
      {"LogicalOr", direct<Op::LOGICAL_OR>},
      {"LogicalNot", [](const Call& c) -> Lowered { return unary(Op::LOGICAL_NOT, c[0]); }},
      {"Abs", [](const Call& c) -> Lowered { return math::abs(c[0]); }},
      {"Neg", [](const Call& c) -> Lowered { return -c[0]; }},
      {"Sign", [](const Call& c) -> Lowered { return math::sign(c[0]); }},
      {"Square", [](const Call& c) -> Lowered { return math::square(c[0]); }},
      {"Reciprocal Inv", [](const Call& c) -> Lowered { return 1 / c[0]; }},
      {"Mod TruncateMod", [](const Call& c) -> Lowered { return truncated_remainder(c[0], c[1]); }},
      {"DivNoNan", [](const Call& c) -> Lowered { return select(equal(c[1], 0), 0, c[0] / c[1]); }},
      {"MulNoNan", [](const Call& c) -> Lowered { return select(equal(c[1], 0), 0, c[0] * c[1]); }},
      {"Xdivy", [](const Call& c) -> Lowered { return select(equal(c[0], 0), 0, c[0] / c[1]); }},
      {"Xlogy",
       [](const Call& c) -> Lowered {
         return select(equal(c[0], 0), 0, c[0] * unary(Op::LOG, c[1]));
       }},
      {"ClipByValue", [](const Call& c) -> Lowered { return maximum(minimum(c[0], c[2]), c[1]); }},
      {"ApproximateEqual",
       [](const Call& c) -> Lowered {
         return less(math::abs(c[0] - c[1]), c.attr.real("tolerance", 1e-5F));
       }},
      {"IsNan", [](const Call& c) -> Lowered { return binary(Op::NOT_EQUAL, c[0], c[0]); }},
      {"IsInf", [](const Call& c) -> Lowered { return less_equal(kLargest, math::abs(c[0])); }},
      {"IsFinite", [](const Call& c) -> Lowered { return less(math::abs(c[0]), kLargest); }},
      {"AddN AccumulateNV2", lower_add_n},
      {"BiasAdd BiasAddV1", lower_bias_add},
      {"Select SelectV2", lower_select},
      {"Cast", lower_cast},
      {"BitwiseXor",
       [](const Call& c) -> Lowered {
         return on_words(c, [](Wire a, Wire b, int) { return binary(Op::BITWISE_XOR, a, b); });
       }},
      {"BitwiseAnd", [](const Call& c) -> Lowered { return on_words(c, bitwise_and); }},
      {"BitwiseOr",
       [](const Call& c) -> Lowered {
         return on_words(c, [](Wire a, Wire b, int bits) {
           return binary(Op::BITWISE_XOR, a, b) + bitwise_and(a, b, bits);
         });
       }},
      {"Invert", [](const Call& c) -> Lowered { return scalar(c[0], -1) - c[0]; }},
      {"LeftShift", [](const Call& c) -> Lowered { return on_words(c, left_shift); }},
      {"RightShift",
       [](const Call& c) -> Lowered {
         return on_words(c, [](Wire a, Wire b, int bits) {
           return binary(Op::RIGHT_SHIFT, a, shift_count(b, bits));
         });
       }},
  };
}

}  // namespace pare
