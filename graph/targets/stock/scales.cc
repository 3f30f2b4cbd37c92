#include "graph/targets/stock/scales.h"

#include <algorithm>
#include <cmath>

#include "graph/targets/stock/rules.h"
#include "runtime/ops/arithmetic.h"

namespace pare {
namespace {

constexpr float kComparedUnit = 1.0F / ComparedOperand::kUnits;

LeastScale for_arithmetic(ScaleRule rule, float a, float b) {
  const float coarser = std::max(a, b);
  switch (rule) {
    case ScaleRule::kRescales:
      // The operand is shifted left by the ratio's exponent, in 32 bits.
      return {.safe = a / 0x1p14F};
    case ScaleRule::kAdds:
      // The sum has 19 bits of fraction, and may only be scaled down. The vector kernels keep the
      // result in 16 bits before they saturate it.
      return {.refused = coarser / 0x1p19F, .safe = (a + b) / 128};
    case ScaleRule::kMultiplies:
      // Here too the result passes through 16 bits.
      return {.safe = 2 * a * b};
    case ScaleRule::kAccumulates:
      // The delegate refuses to scale a sum up by 256.
      return {.refused = a * b / 256, .safe = a * b / 128};
    case ScaleRule::kSquaresDifference:
      // The square has 12 bits of fraction, and may only be scaled down.
      return {.refused = coarser * coarser / 0x1p12F, .safe = coarser * coarser / 0x1p11F};
    case ScaleRule::kHardSwish:
      // The input gets 7 bits of fraction, and may only be scaled down.
      return {.refused = a / 128, .safe = a / 64};
    default:
      return {};
  }
}

}  // namespace

LeastScale least_output_scale(const Node& node, float a, float b) {
  const OpRule* rule = stock_rule(node.op);
  LeastScale least = rule ? for_arithmetic(rule->scales, a, b) : LeastScale{};
  // The bound of a clamp, which is 6 at most, is counted in steps of the output, in 32 bits.
  const bool clamps = node.activation() == Activation::RELU6 ||
                      node.activation() == Activation::RELU_N1_TO_1 || node.op == Op::RELU6 ||
                      node.op == Op::RELU_N1_TO_1 || node.op == Op::RELU_0_TO_1;
  if (clamps) least.safe = std::max(least.safe, 6 / 0x1p30F);
  return least;
}

bool compares_rightly(float a, float b) {
  return std::max(a, b) >= kComparedUnit && std::max(a, b) < 1;
}

float comparison_factor(float a, float b) {
  // Operands of one scale round alike. Others need units that are small beside a step.
  constexpr float kUnitsPerStep = 16;
  const float coarser = std::max(a, b);
  if (compares_rightly(a, b) && (a == b || coarser >= kUnitsPerStep * kComparedUnit)) return 1;
  return std::ldexp(0.5F, -std::ilogb(coarser));  // the coarser scale ends up in [0.5, 1)
}

}  // namespace pare
