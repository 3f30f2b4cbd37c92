#include "converter/building/math.h"

#include "graph/error_function.h"

namespace pare::math {
namespace {

// Below this size a short series is exact to float precision, and the plain formula is not.
constexpr double kSmall = 0.08;

// exp(x) / 2, also where exp(x) overflows and its half does not.
Wire half_exp(Wire x) {
  const Wire root = exp(x * 0.5);
  return root * (root * 0.5);
}

Wire cosine_of_arcsine(Wire x) { return sqrt((1 - x) * (1 + x)); }

}  // namespace

Wire abs(Wire x) { return x.type() == DataType::kFloat32 ? unary(Op::ABS, x) : maximum(x, 0 - x); }

Wire sign(Wire x) { return is_float(x.type()) ? unary(Op::SIGN, x) : minimum(maximum(x, -1), 1); }
Wire square(Wire x) { return is_float(x.type()) ? unary(Op::SQUARE, x) : x * x; }

// TensorFlow rounds the quotient to float32 before its floor, and FLOOR_DIV does not.
Wire floor_divide(Wire a, Wire b) {
  return is_float(a.type()) ? unary(Op::FLOOR, a / b) : binary(Op::FLOOR_DIV, a, b);
}

// Through int32, so that a float out of range wraps as in TensorFlow, in every version of LiteRT.
Wire convert(Wire x, DataType type) {
  const bool narrows =
      is_float(x.type()) && type != DataType::kBool && size_of(type) < sizeof(int32_t);
  return cast(narrows ? cast(x, DataType::kInt32) : x, type);
}

Wire exp(Wire x) { return unary(Op::EXP, x); }
Wire sqrt(Wire x) { return unary(Op::SQRT, x); }

Wire log1p(Wire x) {
  const Wire series = x * polynomial(x, {-1.0 / 6, 1.0 / 5, -1.0 / 4, 1.0 / 3, -1.0 / 2, 1});
  return select(less(abs(x), kSmall), series, unary(Op::LOG, x + 1));
}

Wire expm1(Wire x) {
  const Wire series = x * polynomial(x, {1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2, 1});
  return select(less(abs(x), kSmall), series, exp(x) - 1);
}

Wire sinh(Wire x) {
  const Wire series = x * polynomial(x * x, {1.0 / 120, 1.0 / 6, 1});
  return select(less(abs(x), kSmall), series, half_exp(x) - half_exp(-x));
}

Wire asin(Wire x) { return binary(Op::ATAN2, x, cosine_of_arcsine(x)); }
Wire acos(Wire x) { return binary(Op::ATAN2, cosine_of_arcsine(x), x); }
Wire atan(Wire x) { return binary(Op::ATAN2, x, 1); }
Wire tan(Wire x) { return unary(Op::SIN, x) / unary(Op::COS, x); }
Wire cosh(Wire x) { return half_exp(x) + half_exp(-x); }
Wire atanh(Wire x) { return (log1p(x) - log1p(-x)) * 0.5; }
Wire acosh(Wire x) { return log1p((x - 1) + sqrt(x - 1) * sqrt(x + 1)); }

Wire asinh(Wire x) {
  const Wire size = abs(x);
  // So that squaring cannot overflow. The ratio below is 1 from here on.
  constexpr double kLarge = 1e9;
  const Wire bounded = minimum(size, kLarge);
  return unary(Op::SIGN, x) * log1p(size + size * (bounded / (1 + sqrt(bounded * bounded + 1))));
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

Wire leaky_relu(Wire x, float slope) {
  return emit(Op::LEAKY_RELU, {x}, Options::make(fb::CreateLeakyReluOptions, slope));
}

Wire softmax(Wire x) {
  return emit(Op::SOFTMAX, {x}, Options::make(fb::CreateSoftmaxOptions, 1.0F));
}

}  // namespace pare::math
