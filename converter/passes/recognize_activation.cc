// Activations that a graph spells in several nodes become the one op that TFLite has for them.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "converter/passes/passes.h"
#include "graph/error_function.h"

namespace pare {
namespace {

bool is_near(std::optional<double> value, double wanted) {
  return value && std::abs(*value - wanted) <= 1e-5 * std::abs(wanted);
}

// The value of a constant with one element.
std::optional<double> number(Wire x) {
  return x.is_constant() && element_count(x.shape()) == 1 ? x.uniform_value() : std::nullopt;
}

// The other operand, if a commutative `op` makes `result` from it and this number.
Wire apart_from(Wire result, Op op, double wanted) {
  for (size_t side = 0; side < 2 && result.is(op); ++side) {
    if (is_near(number(result.in(side)), wanted)) return result.in(1 - side);
  }
  return {};
}

// A result as a number times constants times other tensors, however the products are nested.
struct Product {
  double coefficient = 1;
  Wires constants;
  Wires factors;

  explicit Product(Wire result) { collect(result, 0); }

  // Whether it is `wanted` times these factors and nothing else.
  bool equals(double wanted, const Wires& expected) const {
    return is_near(coefficient, wanted) && constants.empty() &&
           std::ranges::is_permutation(factors, expected);
  }

 private:
  // Does not look into a tensor that others read: that may be the activation's own input.
  void collect(Wire x, int depth) {
    constexpr int kDeepest = 4;
    const auto opens = [&](Op op) {
      return depth < kDeepest && x.is(op) && (depth == 0 || x.has_one_use());
    };
    if (const auto value = number(x)) {
      coefficient *= *value;
    } else if (x.is_constant()) {
      constants.push_back(x);
    } else if (opens(Op::MUL)) {
      collect(x.in(0), depth + 1);
      collect(x.in(1), depth + 1);
    } else if (opens(Op::NEG) || (opens(Op::DIV) && number(x.in(1)))) {
      coefficient /= x.is(Op::NEG) ? -1 : *number(x.in(1));
      collect(x.in(0), depth + 1);
    } else {
      factors.push_back(x);
    }
  }
};

bool is_multiple(Wire whole, double wanted, Wire x) {
  return whole != x && Product(whole).equals(wanted, {x});
}

Wire clamp(Wire result) {
  const Wire floored = apart_from(result, Op::MAXIMUM, 0);
  if (floored) {
    const Wire x = apart_from(floored, Op::MINIMUM, 6);
    return x ? unary(Op::RELU6, x) : unary(Op::RELU, floored);
  }
  if (const Wire inner = apart_from(result, Op::MINIMUM, 6); inner.is(Op::RELU))
    return unary(Op::RELU6, inner.in(0));
  Wire x = apart_from(apart_from(result, Op::MINIMUM, 1), Op::MAXIMUM, -1);
  if (!x) x = apart_from(apart_from(result, Op::MAXIMUM, -1), Op::MINIMUM, 1);
  return x ? unary(Op::RELU_N1_TO_1, x) : Wire();
}

Wire leaky(Wire x, double slope) {
  return emit(Op::LEAKY_RELU, {x},
              Options::make(fb::CreateLeakyReluOptions, static_cast<float>(slope)));
}

// max(x, slope * x), which is a leaky ReLU only for slopes up to 1.
Wire leaky_maximum(Wire result) {
  for (size_t side = 0; side < 2 && result.is(Op::MAXIMUM); ++side) {
    const Product other(result.in(1 - side));
    if (other.constants.empty() && other.factors == Wires{result.in(side)} && other.coefficient < 1)
      return leaky(result.in(side), other.coefficient);
  }
  return {};
}

// x where it is positive, and elsewhere x times `slope` and times the product's constant, if any.
Wire sloped(Wire x, const Product& product, double slope) {
  if (product.constants.empty()) return leaky(x, slope);
  // Stock lets the slopes broadcast, but not the input.
  const Wire slopes = product.constants[0];
  if (product.constants.size() > 1 || x.rank() > 4 ||
      broadcast_shapes(x.shape(), slopes.shape()) != x.shape())
    return {};
  return binary(Op::PRELU, x, slopes * slope);
}

// where(x > 0, x, slopes * x), or the same with the test reversed
Wire selected(Wire result) {
  if (!result.is(Op::SELECT_V2)) return {};
  const Wire test = result.in(0);
  const bool is_reversed = test.is(Op::LESS) || test.is(Op::LESS_EQUAL);
  if (!is_reversed && !test.is(Op::GREATER) && !test.is(Op::GREATER_EQUAL)) return {};
  const Wire x = result.in(is_reversed ? 2 : 1);
  const Product other(result.in(is_reversed ? 1 : 2));
  const bool matches = test.in(0) == x && number(test.in(1)) == 0 && other.factors == Wires{x};
  return matches ? sloped(x, other, other.coefficient) : Wire();
}

// `part` as a multiple of min(x, 0), in each of its usual spellings.
std::optional<double> multiple_of_negative_part(Wire part, Wire x) {
  if (apart_from(part, Op::MINIMUM, 0) == x) return 1;
  if (part.is(Op::RELU) && is_multiple(part.in(0), -1, x)) return -1;
  if (part.is(Op::SUB) && part.in(0) == x && part.in(1).is(Op::ABS) && part.in(1).in(0) == x)
    return 2;
  return std::nullopt;
}

// relu(x) + slopes * min(x, 0)
Wire parametric(Wire result) {
  for (size_t side = 0; side < (result.is(Op::ADD) ? 2 : result.is(Op::SUB) ? 1 : 0); ++side) {
    if (!result.in(side).is(Op::RELU)) continue;
    const Wire x = result.in(side).in(0);
    const Product rest(result.in(1 - side));
    if (rest.factors.size() != 1) continue;
    const std::optional<double> multiple = multiple_of_negative_part(rest.factors[0], x);
    if (!multiple) continue;
    const double slope = rest.coefficient * *multiple * (result.is(Op::SUB) ? -1 : 1);
    if (const Wire found = sloped(x, rest, slope)) return found;
  }
  return {};
}

// x + 0.044715 * x^3
bool is_cubic(Wire sum, Wire x) {
  if (!sum.is(Op::ADD) || (sum.in(0) != x && sum.in(1) != x)) return false;
  constexpr double kCoefficient = 0.044715;
  const Product cube(sum.in(sum.in(0) == x ? 1 : 0));
  if (cube.equals(kCoefficient, {x, x, x})) return true;
  const Wire power = cube.factors.empty() ? Wire() : cube.factors[0];
  return cube.equals(kCoefficient, {power}) && power.is(Op::POW) && power.in(0) == x &&
         number(power.in(1)) == 3;
}

Wire gelu(Wire x, bool approximate) {
  return emit(Op::GELU, {x}, Options::make(fb::CreateGeluOptions, approximate));
}

// x * rsqrt(max(sum(x^2), epsilon)) along the last axis
bool is_inverse_norm(Wire gate, Wire x) {
  const Wire sum = gate.is(Op::RSQRT) ? apart_from(gate.in(0), Op::MAXIMUM, 1e-12) : Wire();
  if (!sum || sum.rank() != x.rank() || x.rank() == 0 || x.rank() > 4) return false;
  const bool sums_last_axis =
      sum.is(Op::SUM) && sum.in(1).is_constant() && ints_of(sum.in(1)) == Ints{x.rank() - 1};
  // A sum of one value has been removed by now.
  if (!sums_last_axis && x.dim(-1) != 1) return false;
  const Wire squares = sums_last_axis ? sum.in(0) : sum;
  return (squares.is(Op::SQUARE) && squares.in(0) == x) || Product(squares).equals(1, {x, x});
}

// x times a function of x: hard swish, GELU or L2 normalization.
Wire gated(Wire x, Wire gate, double coefficient) {
  using std::numbers::sqrt2;
  if (is_near(coefficient, 1.0 / 6) && gate.is(Op::RELU6) &&
      apart_from(gate.in(0), Op::ADD, 3) == x)
    return unary(Op::HARD_SWISH, x);
  if (coefficient == 1 && is_inverse_norm(gate, x))
    return emit(Op::L2_NORMALIZATION, {x},
                Options::make(fb::CreateL2NormOptions, Activation::NONE));
  if (!is_near(coefficient, 0.5)) return {};
  const Wire curve = apart_from(gate, Op::ADD, 1);
  if (is_error_function(curve) && is_multiple(curve.in(0), 1 / sqrt2, x)) return gelu(x, false);
  if (gate.is(Op::SUB) && number(gate.in(0)) == 1 && is_error_function(gate.in(1)) &&
      is_multiple(gate.in(1).in(0), -1 / sqrt2, x))
    return gelu(x, false);
  if (const Wire u = complement_argument(gate); u && is_multiple(u, -1 / sqrt2, x))
    return gelu(x, false);
  if (!curve.is(Op::TANH)) return {};
  const Product argument(curve.in(0));
  const bool matches = argument.factors.size() == 1 &&
                       argument.equals(sqrt2 * std::numbers::inv_sqrtpi, argument.factors) &&
                       is_cubic(argument.factors[0], x);
  return matches ? gelu(x, true) : Wire();
}

Wire gated_product(Wire result) {
  if (!result.is(Op::MUL) && !result.is(Op::DIV)) return {};
  const Product product(result);
  if (product.factors.size() != 2 || !product.constants.empty()) return {};
  const Wire first = gated(product.factors[0], product.factors[1], product.coefficient);
  return first ? first : gated(product.factors[1], product.factors[0], product.coefficient);
}

Wire square(Wire result) {
  const Wire x = result.is(Op::SQUARE) || (result.is(Op::POW) && number(result.in(1)) == 2)
                     ? result.in(0)
                     : Wire();
  if (x.is_private(Op::SUB)) return binary(Op::SQUARED_DIFFERENCE, x.in(0), x.in(1));
  return x && result.is(Op::POW) ? unary(Op::SQUARE, x) : Wire();
}

}  // namespace

Wire recognize_activation(Wire result) {
  if (result.type() != DataType::kFloat32) return {};
  for (const auto pattern : {clamp, leaky_maximum, selected, parametric, gated_product, square}) {
    // A constant of higher rank, or a wider one, would have broadcast the result.
    if (const Wire found = pattern(result); found && found.shape() == result.shape()) return found;
  }
  return {};
}

}  // namespace pare
