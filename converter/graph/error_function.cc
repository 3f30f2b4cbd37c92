#include "converter/graph/error_function.h"

namespace pare {
namespace {

constexpr std::string_view kStandIn = "pare.Erf";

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

// Formula 7.1.26 of Abramowitz and Stegun.
Wire spell_out_error_function(Wire x) {
  const Wire t = 1 / (unary(Op::ABS, x) * 0.3275911 + 1);
  Wire polynomial = t * 1.061405429;
  for (const double coefficient : {-1.453152027, 1.421413741, -0.284496736, 0.254829592})
    polynomial = (polynomial + coefficient) * t;
  return unary(Op::SIGN, x) * (1 - polynomial * unary(Op::EXP, -(x * x)));
}

}  // namespace pare
