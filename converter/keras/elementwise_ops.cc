// Ops on each element, with NumPy's broadcasting.
#include <cmath>
#include <limits>
#include <numbers>

#include "converter/building/math.h"
#include "converter/keras/call.h"
#include "graph/error_function.h"

namespace pare::keras {
namespace {

using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::pi;

// A plain number takes the other operand's type, unless only it is a float.
Wires operands_of(const Call& c) {
  return promoted({c.tensor(c.argument(0, "x1 x a")), c.tensor(c.argument(1, "x2 y b"))});
}

Wires reals_of(const Call& c) {
  const Wires pair = operands_of(c);
  return {cast(pair[0], DataType::kFloat32), cast(pair[1], DataType::kFloat32)};
}

// Keras calculates with booleans as with integers, except where both operands are such.
template <Op kOp>
Results arithmetic(const Call& c) {
  const Wires pair = operands_of(c);
  if (pair[0].type() == DataType::kBool && (kOp == Op::ADD || kOp == Op::MAXIMUM))
    return either(pair[0], pair[1]);
  if (pair[0].type() == DataType::kBool && (kOp == Op::MUL || kOp == Op::MINIMUM))
    return both(pair[0], pair[1]);
  return binary(kOp, pair[0], pair[1]);
}

template <Op kOp>
Results logical(const Call& c) {
  const Wires pair = operands_of(c);
  return binary(kOp, cast(pair[0], DataType::kBool), cast(pair[1], DataType::kBool));
}

template <Wire (*kFunction)(Wire, Wire)>
Results of_two_reals(const Call& c) {
  const Wires pair = reals_of(c);
  return kFunction(pair[0], pair[1]);
}

template <Op kOp>
Results direct(const Call& c) {
  return unary(kOp, c.real());
}

template <Wire (*kFunction)(Wire)>
Results of_real(const Call& c) {
  return kFunction(c.real());
}

template <Wire (*kFunction)(Wire)>
Results of_any(const Call& c) {
  return kFunction(c.input());
}

Wire divide(Wire a, Wire b) { return a / b; }
Wire divide_or_zero(Wire a, Wire b) { return select(equal(b, 0), 0, a / b); }
Wire arctan2(Wire a, Wire b) { return binary(Op::ATAN2, a, b); }
Wire hypot(Wire a, Wire b) { return math::sqrt(a * a + b * b); }
Wire log_add_exp(Wire a, Wire b) { return b + math::softplus(a - b); }
Wire heaviside(Wire a, Wire b) {
  return select(equal(a, 0), b, cast(less(0, a), DataType::kFloat32));
}

Wire same(Wire x) { return x; }
Wire negative(Wire x) { return -x; }
Wire reciprocal(Wire x) { return 1 / x; }
Wire log2(Wire x) { return unary(Op::LOG, x) * (1 / ln2); }
Wire log10(Wire x) { return unary(Op::LOG, x) * (1 / ln10); }
Wire exp2(Wire x) { return math::exp(x * ln2); }
Wire cube_root(Wire x) { return math::sign(x) * binary(Op::POW, math::abs(x), 1.0 / 3); }
Wire radians(Wire x) { return x * (pi / 180); }
Wire degrees(Wire x) { return x * (180 / pi); }
Wire truncated(Wire x) {
  return is_float(x.type()) ? math::sign(x) * unary(Op::FLOOR, math::abs(x)) : x;
}
Wire logical_not(Wire x) { return unary(Op::LOGICAL_NOT, cast(x, DataType::kBool)); }
Wire is_nan(Wire x) { return binary(Op::NOT_EQUAL, x, x); }

// LiteRT's arithmetic saturates at the largest float, so that has to count as infinite.
constexpr double kLargest = std::numeric_limits<float>::max();
Wire is_infinite(Wire x) { return less_equal(kLargest, math::abs(x)); }
Wire is_finite(Wire x) { return less(math::abs(x), kLargest); }

Results lower_nan_to_num(const Call& c) {
  const Wire x = c.real();
  const Wire bounded = select(
      is_infinite(x),
      select(less(0, x), scalar(x, c.number("posinf", kLargest)), c.number("neginf", -kLargest)),
      x);
  return select(is_nan(x), c.number("nan", 0), bounded);
}

Results lower_power(const Call& c) {
  const Wires pair = operands_of(c);
  return pair[1].rank() == 0 && pair[1].uniform_value() == 2 ? math::square(pair[0])
                                                             : binary(Op::POW, pair[0], pair[1]);
}

Results lower_round(const Call& c) {
  const double scale = std::pow(10.0, c.integer("decimals", 0));
  if (scale == 1) return is_float(c.input().type()) ? unary(Op::ROUND, c.input()) : c.input();
  return cast(unary(Op::ROUND, c.real() * scale) / scale, c.input().type());
}

Results lower_clip(const Call& c) {
  const Wires all = promoted(
      {c.input(), c.tensor(c["x_min clip_value_min"]), c.tensor(c["x_max clip_value_max"])});
  return minimum(maximum(all[0], all[1]), all[2]);
}

Results lower_where(const Call& c) {
  require(!c.argument(1, "x1 x").is_null(), "it converts only as a choice between two values. {}",
          kExportRemedy);
  const Wires pair = promoted({c.tensor(c.argument(1, "x1 x")), c.tensor(c.argument(2, "x2 y"))});
  return select(cast(c.tensor(c.argument(0, "condition")), DataType::kBool), pair[0], pair[1]);
}

Results lower_cast(const Call& c) {
  return math::convert(c.input(), c.result_type(c.input().type()));
}

}  // namespace

std::vector<Kind> elementwise_ops() {
  return {
      {"Add add_v2", arithmetic<Op::ADD>},
      {"Subtract sub", arithmetic<Op::SUB>},
      {"Multiply mul", arithmetic<Op::MUL>},
      {"Divide TrueDivide truediv real_div", of_two_reals<divide>},
      {"DivideNoNan", of_two_reals<divide_or_zero>},
      {"FloorDivide floordiv",
       [](const Call& c) -> Results {
         return math::floor_divide(operands_of(c)[0], operands_of(c)[1]);
       }},
      {"Mod floormod", arithmetic<Op::FLOOR_MOD>},
      {"Power pow", lower_power},
      {"Maximum", arithmetic<Op::MAXIMUM>},
      {"Minimum", arithmetic<Op::MINIMUM>},
      {"squared_difference", arithmetic<Op::SQUARED_DIFFERENCE>},
      {"Arctan2 atan2", of_two_reals<arctan2>},
      {"Hypot", of_two_reals<hypot>},
      {"Logaddexp", of_two_reals<log_add_exp>},
      {"Heaviside", of_two_reals<heaviside>},
      {"Equal eq", arithmetic<Op::EQUAL>},
      {"NotEqual ne", arithmetic<Op::NOT_EQUAL>},
      {"Less", arithmetic<Op::LESS>},
      {"LessEqual", arithmetic<Op::LESS_EQUAL>},
      {"Greater", arithmetic<Op::GREATER>},
      {"GreaterEqual", arithmetic<Op::GREATER_EQUAL>},
      {"LogicalAnd", logical<Op::LOGICAL_AND>},
      {"LogicalOr", logical<Op::LOGICAL_OR>},
      {"LogicalXor", logical<Op::NOT_EQUAL>},
      {"LogicalNot", of_any<logical_not>},
      {"Copy StopGradient identity", of_any<same>},
      {"Negative", of_any<negative>},
      {"Absolute Abs", of_any<math::abs>},
      {"Fabs", of_real<math::abs>},
      {"Sign", of_any<math::sign>},
      {"Square", of_any<math::square>},
      {"Trunc", of_any<truncated>},
      {"Floor", direct<Op::FLOOR>},
      {"Ceil", direct<Op::CEIL>},
      {"Round", lower_round},
      {"Sqrt", direct<Op::SQRT>},
      {"Rsqrt", direct<Op::RSQRT>},
      {"Cbrt", of_real<cube_root>},
      {"Reciprocal", of_real<reciprocal>},
      {"Exp2", of_real<exp2>},
      {"Expm1", of_real<math::expm1>},
      {"Log", direct<Op::LOG>},
      {"Log2", of_real<log2>},
      {"Log10", of_real<log10>},
      {"Log1p", of_real<math::log1p>},
      {"Sin", direct<Op::SIN>},
      {"Cos", direct<Op::COS>},
      {"Tan", of_real<math::tan>},
      {"Sinh", of_real<math::sinh>},
      {"Cosh", of_real<math::cosh>},
      {"Arcsin asin", of_real<math::asin>},
      {"Arccos acos", of_real<math::acos>},
      {"Arctan atan", of_real<math::atan>},
      {"Arcsinh asinh", of_real<math::asinh>},
      {"Arccosh acosh", of_real<math::acosh>},
      {"Arctanh atanh", of_real<math::atanh>},
      {"Deg2rad", of_real<radians>},
      {"Rad2deg", of_real<degrees>},
      {"Erf", of_real<error_function>},
      {"Erfc", of_real<complementary_error_function>},
      {"Isnan", of_real<is_nan>},
      {"Isinf", of_real<is_infinite>},
      {"Isfinite", of_real<is_finite>},
      {"NanToNum", lower_nan_to_num},
      {"Clip clip_by_value", lower_clip},
      {"Where", lower_where},
      {"Cast ConvertToTensor", lower_cast},
  };
}

}  // namespace pare::keras
