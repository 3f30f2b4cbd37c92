// Functions of one float. Those that TFLite lacks are composed so as to stay accurate near zero.
#include "converter/lowering/call.h"
#include "graph/error_function.h"

namespace pare {
namespace {

template <Op kOp>
Lowered direct(const Call& c) {
  return unary(kOp, c[0]);
}

template <Op kOp>
Lowered rounding(const Call& c) {
  return is_float(c[0].type()) ? unary(kOp, c[0]) : c[0];
}

template <Wire (*kFunction)(Wire)>
Lowered composed(const Call& c) {
  return kFunction(c[0]);
}

Wire exp(Wire x) { return unary(Op::EXP, x); }
Wire sqrt(Wire x) { return unary(Op::SQRT, x); }
Wire abs(Wire x) { return unary(Op::ABS, x); }

// Below this size a short series is exact to float precision, and the plain formula is not.
constexpr double kSmall = 0.08;

Wire log1p(Wire x) {
  const Wire series = x * polynomial(x, {-1.0 / 6, 1.0 / 5, -1.0 / 4, 1.0 / 3, -1.0 / 2, 1});
  return select(less(abs(x), kSmall), series, unary(Op::LOG, x + 1));
}

Wire expm1(Wire x) {
  const Wire series = x * polynomial(x, {1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2, 1});
  return select(less(abs(x), kSmall), series, exp(x) - 1);
}

// exp(x) / 2, also where exp(x) overflows and its half does not.
Wire half_exp(Wire x) {
  const Wire root = exp(x * 0.5);
  return root * (root * 0.5);
}

Wire sinh(Wire x) {
  const Wire series = x * polynomial(x * x, {1.0 / 120, 1.0 / 6, 1});
  return select(less(abs(x), kSmall), series, half_exp(x) - half_exp(-x));
}

Wire cosine_of_arcsine(Wire x) { return sqrt((1 - x) * (1 + x)); }
Wire asin(Wire x) { return binary(Op::ATAN2, x, cosine_of_arcsine(x)); }
Wire acos(Wire x) { return binary(Op::ATAN2, cosine_of_arcsine(x), x); }
Wire atan(Wire x) { return binary(Op::ATAN2, x, 1); }
Wire tan(Wire x) { return unary(Op::SIN, x) / unary(Op::COS, x); }
Wire cosh(Wire x) { return half_exp(x) + half_exp(-x); }
Wire atanh(Wire x) { return (log1p(x) - log1p(-x)) * 0.5; }
Wire acosh(Wire x) { return log1p((x - 1) + sqrt(x - 1) * sqrt(x + 1)); }

Wire asinh(Wire x) {
  const Wire size = abs(x);
  const Wire inverse = 1 / size;  // so that squaring cannot overflow
  return unary(Op::SIGN, x) * log1p(size + size / (inverse + sqrt(inverse * inverse + 1)));
}

// Two and three terms of its series bound log(1 + e), and take over where 1 + e has lost e's
// digits. Unlike log1p, that needs no op which delegates lack.
Wire softplus(Wire x) {
  const Wire e = exp(-abs(x));
  const Wire below = e * polynomial(e, {-1.0 / 2, 1});
  const Wire above = e * polynomial(e, {1.0 / 3, -1.0 / 2, 1});
  return unary(Op::RELU, x) + minimum(maximum(unary(Op::LOG, e + 1), below), above);
}

Wire softsign(Wire x) { return x / (abs(x) + 1); }

Wire selu(Wire x) {
  constexpr double kScale = 1.0507009873554805;
  constexpr double kAlpha = 1.6732632423543772;
  return unary(Op::RELU, x) * kScale + unary(Op::ELU, minimum(x, 0)) * (kScale * kAlpha);
}

}  // namespace

std::vector<Rule> function_rules() {
  return {
      {"Relu",
       [](const Call& c) -> Lowered {
         return is_float(c[0].type()) ? unary(Op::RELU, c[0]) : maximum(c[0], 0);
       }},
      {"Relu6",
       [](const Call& c) -> Lowered {
         return is_float(c[0].type()) ? unary(Op::RELU6, c[0]) : minimum(maximum(c[0], 0), 6);
       }},
      {"LeakyRelu",
       [](const Call& c) -> Lowered {
         return emit(Op::LEAKY_RELU, {c[0]},
                     Options::make(fb::CreateLeakyReluOptions, c.attr.real("alpha", 0.2F)));
       }},
      {"Elu", direct<Op::ELU>},
      {"Sigmoid", direct<Op::LOGISTIC>},
      {"Tanh", direct<Op::TANH>},
      {"Exp", direct<Op::EXP>},
      {"Log", direct<Op::LOG>},
      {"Sqrt", direct<Op::SQRT>},
      {"Rsqrt", direct<Op::RSQRT>},
      {"Sin", direct<Op::SIN>},
      {"Cos", direct<Op::COS>},
      {"Floor", rounding<Op::FLOOR>},
      {"Ceil", rounding<Op::CEIL>},
      {"Round Rint", rounding<Op::ROUND>},
      {"Selu", composed<selu>},
      {"Softplus", composed<softplus>},
      {"Softsign", composed<softsign>},
      {"Log1p", composed<log1p>},
      {"Expm1", composed<expm1>},
      {"Tan", composed<tan>},
      {"Asin", composed<asin>},
      {"Acos", composed<acos>},
      {"Atan", composed<atan>},
      {"Sinh", composed<sinh>},
      {"Cosh", composed<cosh>},
      {"Asinh", composed<asinh>},
      {"Acosh", composed<acosh>},
      {"Atanh", composed<atanh>},
      {"Erf", composed<error_function>},
      {"Erfc", composed<complementary_error_function>},
  };
}

}  // namespace pare
