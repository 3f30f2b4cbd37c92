#include "graph/error_function.h"

#include <numbers>

namespace pare {
namespace {

constexpr std::string_view kStandIn = "pare.Erf";
// Where erf and erfc are both 1/2. Each is computed directly on the side where it is the smaller.
constexpr float kMedian = 0.476936276F;

// erfc(x) from kMedian on, as exp(-x^2) times a polynomial in t = 1 / (1 + x / 2). The coefficients
// are a least-squares fit of the relative error, up to where float32 underflows.
Wire tail(Wire x) {
  const Wire t = 2 / (x + 2);
  return t *
         polynomial(t, {0.0638350548, -0.139009816, -0.0238579398, 0.130363524, 0.152679612,
                        0.25261881, 0.281387093, 0.282129337}) *
         unary(Op::EXP, -(x * x));
}

}  // namespace

Wire error_function(Wire x) {
  if (x.is_constant()) return spell_out_error_function(x);
  Tensor result{.type = x.type()};
  result.set_signature(x.shape());
  return x.builder().add_opaque_node({.custom_name = std::string(kStandIn)}, {x}, {result})[0];
}

bool is_error_function(Wire result) {
  return result.is(Op::CUSTOM) && result.producer()->custom_name == kStandIn;
}

Wire spell_out_error_function(Wire x) {
  const Wire size = unary(Op::ABS, x);
  const Wire low = minimum(size, kMedian);  // keeps the Taylor series within its range
  const Wire series =
      low * polynomial(low * low, {-1.0 / 1320, 1.0 / 216, -1.0 / 42, 1.0 / 10, -1.0 / 3, 1}) *
      (2 * std::numbers::inv_sqrtpi);
  return unary(Op::SIGN, x) * select(less(size, kMedian), series, 1 - tail(size));
}

Wire complementary_error_function(Wire x) {
  return select(less(x, kMedian), 1 - error_function(x), tail(unary(Op::ABS, x)));
}

Wire complement_argument(Wire result) {
  if (!result.is(Op::SELECT_V2) || !result.in(0).is(Op::LESS) || !result.in(1).is(Op::SUB))
    return {};
  const Wire x = result.in(0).in(0);
  const Wire one = result.in(1).in(0);
  const Wire erf = result.in(1).in(1);
  const bool matches = result.in(0).in(1).uniform_value() == kMedian && one.uniform_value() == 1 &&
                       is_error_function(erf) && erf.in(0) == x;
  return matches ? x : Wire();
}

Wire polynomial(Wire x, std::initializer_list<double> coefficients) {
  Wire sum;
  for (const auto* next = coefficients.begin() + 1; next != coefficients.end(); ++next)
    sum = (sum ? sum * x : x * *coefficients.begin()) + *next;
  return sum;
}

}  // namespace pare
