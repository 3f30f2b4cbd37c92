// Ops that some target lacks, spelled out in ops that it has.
#include <cmath>
#include <numbers>

#include "graph/error_function.h"
#include "graph/log_softmax.h"
#include "graph/targets/forms/forms.h"
#include "graph/targets/table.h"
#include "runtime/ops/conversion.h"

namespace pare {
namespace {

// The longest axis that gets a square matrix of weights.
constexpr int32_t kLongestBand = 1024;

// A float constant whose values are all the same, even if it is stored in float16.
std::optional<double> uniform_constant(Wire x) {
  const std::optional<Tensor> stored = constant_of(x);
  return stored ? x.builder().add_tensor(*stored).uniform_value() : std::nullopt;
}

// x times the logistic function of an odd polynomial. For the tanh form that is an identity.
Wire gelu(Wire y) {
  const Wire x = y.in(0);
  constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubicShare = 0.044715;
  // The others are a minimax fit, within 3.1e-6 of the exact form for every x.
  const Wire factor = y.options<fb::GeluOptions>().approximate()
                          ? polynomial(x * x, {kSlope * kCubicShare, kSlope})
                          : polynomial(x * x, {2.22526525e-6, -6.0934428e-5, -2.50952247e-4,
                                               0.0729398613, 1.59565515});
  return x * unary(Op::LOGISTIC, x * factor);
}

Wire whole_power(Wire x, int exponent) {
  if (exponent == 1) return x;
  const Wire half = whole_power(x * x, exponent / 2);
  return exponent % 2 == 1 ? half * x : half;
}

Wire power(Wire y) {
  constexpr double kHighestUnrolled = 1024;
  const Wire x = y.in(0);
  const std::optional<double> exponent = uniform_constant(y.in(1));
  const std::optional<double> base = uniform_constant(x);
  if (!exponent) {
    const bool is_plain = base > 0 && y.in(1).shape() == y.shape() && gives_floats(y);
    return is_plain ? unary(Op::EXP, y.in(1) * std::log(*base)) : Wire();
  }
  const double size = std::abs(*exponent);
  if (x.shape() != y.shape() || !(size <= kHighestUnrolled)) return {};
  if (size == 0) return x * 0.0 + 1;
  if (size == 0.5) return unary(*exponent > 0 ? Op::SQRT : Op::RSQRT, x);
  if (size != std::round(size)) return unary(Op::EXP, unary(Op::LOG, x) * *exponent);
  const Wire product = whole_power(x, static_cast<int>(size));
  return *exponent > 0 ? shaped_as(y, product) : 1 / product;
}

Wire sign(Wire y) {
  const Wire x = y.in(0);
  return select(less(0, x), scalar(x, 1), select(less(x, 0), scalar(x, -1), 0.0));
}

Wire clamp_to_one(Wire y) { return minimum(maximum(y.in(0), y.is(Op::RELU_0_TO_1) ? 0 : -1), 1); }
Wire elu(Wire y) { return unary(Op::RELU, y.in(0)) + (unary(Op::EXP, minimum(y.in(0), 0)) - 1); }
Wire ceiling(Wire y) { return unary(Op::FLOOR, y.in(0) * -1) * -1; }
Wire square(Wire y) { return y.in(0) * y.in(0); }
Wire negation(Wire y) { return y.in(0) * -1; }
Wire floor_quotient(Wire y) {
  return gives_floats(y) ? unary(Op::FLOOR, y.in(0) / y.in(1)) : Wire();
}

// Halves go to the even neighbour: the least step lifts them over the threshold from an odd one.
Wire rounding(Wire y) {
  const Wire below = unary(Op::FLOOR, y.in(0));
  const Wire is_odd = below - unary(Op::FLOOR, below * 0.5) * 2;
  return select(less(0.5, y.in(0) - below + is_odd * 0x1p-24), below + 1, below);
}

// In the steps of FakeQuantGrid.
Wire fake_quant(Wire y) {
  const auto& o = y.options<fb::FakeQuantOptions>();
  const FakeQuantGrid grid = FakeQuantGrid::of(o.min(), o.max(), o.bits(), o.narrow_range());
  if (grid.scale == 0) return {};
  const Wire above = minimum(maximum(y.in(0), grid.min), grid.max) - grid.min;
  return unary(Op::FLOOR, above * (1 / grid.scale) + 0.5) * grid.scale + grid.min;
}

Wire zeros(Wire y) {
  return y.builder().is_output(y) ? Wire() : constant(y, Array::filled(y.type(), y.shape(), 0));
}

Wire sum_of_operands(Wire y) {
  Wire sum;
  for (const Wire& x : y.operands()) sum = sum ? sum + x : x;
  return shaped_as(y, sum);
}

Wire l2_normalization(Wire y) {
  // As in stock's kernel.
  constexpr double kLeastLength = 1e-6;
  if (!y.is(Op::L2_NORMALIZATION)) return {};
  const Wire x = y.in(0);
  return x / maximum(unary(Op::SQRT, reduce(Op::SUM, x * x, {-1}, true)), kLeastLength);
}

Wire l2_pool(Wire y) {
  if (!y.is(Op::L2_POOL_2D)) return {};
  return unary(Op::SQRT, emit(Op::AVERAGE_POOL_2D, {y.in(0) * y.in(0)}, y.producer()->options));
}

// Sums each value of the last axis with those from `before` places back to `after` places on.
Wire banded_sum(Wire x, int32_t before, int32_t after) {
  const int32_t count = x.dim(-1);
  std::vector<float> band;
  for (int32_t row = 0; row < count; ++row) {
    for (int32_t column = 0; column < count; ++column)
      band.push_back(column >= row - before && column <= row + after ? 1 : 0);
  }
  const Wire weights = constant(x, Array::of({count, count}, std::move(band)));
  return reshape(fully_connected(reshape(x, {-1, count}), weights), x.shape());
}

Wire local_response(Wire y) {
  const auto& o = y.options<fb::LocalResponseOptions>();
  const Wire x = y.in(0);
  if (x.dim(-1) > kLongestBand) return {};
  const int32_t radius = std::min(o.radius(), kLongestBand);
  const Wire energy = banded_sum(x * x, radius, radius) * o.alpha() + o.bias();
  return x * unary(Op::EXP, unary(Op::LOG, energy) * -o.beta());
}

Wire with_unit_beta(Wire y) {
  const float beta = y.options<fb::SoftmaxOptions>().beta();
  if (beta == 1) return {};
  return reemit(y, {y.in(0) * beta}, Options::make(fb::CreateSoftmaxOptions, 1.0F));
}

Wire arg_max(Wire x, Wire axis, DataType type) {
  return emit(Op::ARG_MAX, {x, axis},
              Options::make(fb::CreateArgMaxOptions, static_cast<int8_t>(type)));
}

Wire arg_max_of_negation(Wire y) {
  return gives_floats(y.in(0)) ? arg_max(y.in(0) * -1, y.in(1), y.type()) : Wire();
}

Wire one_hot(Wire y) {
  // float32 holds every index up to here.
  constexpr int32_t kDeepest = 1 << 24;
  const int axis = normalize_axis(y.options<fb::OneHotOptions>().axis(), y.rank());
  if (y.dim(axis) > kDeepest) return {};
  const int32_t before = to_dimension(element_count(y.shape(), 0, axis));
  const bool is_last = axis == y.rank() - 1;
  const Wire indices = reshape(cast(y.in(0), DataType::kFloat32),
                               is_last ? Shape{1, 1, before, 1} : Shape{1, before, 1, -1});
  const Shape along = is_last ? Shape{1, 1, 1, y.dim(axis)} : Shape{1, 1, y.dim(axis), 1};
  const Wire places = constant(y, Array::of(along, sequence(y.dim(axis))).cast(DataType::kFloat32));
  return shaped_as(y, select(equal(indices, places), y.in(2), y.in(3)));
}

// Halves each axis again and again.
Wire product_of_halves(Wire y) {
  if (!y.in(1).is_constant()) return {};
  Wire x = y.in(0);
  for (const int32_t axis : ints_of(y.in(1))) {
    Wire rest;
    for (int32_t count = x.dim(axis); count > 1; count /= 2) {
      if (count % 2 == 1) {
        const Wire last = take(x, axis, count - 1, 1, 1);
        rest = rest ? rest * last : last;
      }
      x = take(x, axis, 0, 1, count / 2) * take(x, axis, count / 2, 1, count / 2);
    }
    if (rest) x = x * rest;
  }
  return shaped_as(y, x);
}

// As the greatest or the least of ones and zeros.
Wire reduction_of_flags(Wire y) {
  const Wire flags = select(y.in(0), constant(y, Array::scalar(1.0F)), 0.0);
  const Op op = y.is(Op::REDUCE_ANY) ? Op::REDUCE_MAX : Op::REDUCE_MIN;
  return less(0, emit(op, {flags, y.in(1)}, y.producer()->options));
}

}  // namespace

Wire to_triangular_sum(Wire y) {
  if (!gives_floats(y) || !y.in(1).is_constant()) return {};
  const int32_t axis = ints_of(y.in(1)).at(0);
  const int32_t count = y.dim(axis);
  if (count > kLongestBand) return {};
  const auto& o = y.options<fb::CumsumOptions>();
  const int32_t near = o.exclusive() ? -1 : 0;
  const Wire sums = banded_sum(move_axis(y.in(0), axis, -1), o.reverse() ? near : count,
                               o.reverse() ? count : near);
  return move_axis(sums, -1, axis);
}

// The GPU would fill the last group of channels with zeros, which beat negative values.
Wires to_padded_top_k(Wire first) {
  const int32_t count = first.in(0).dim(-1);
  const int32_t missing = (kGpuChannelGroup - count % kGpuChannelGroup) % kGpuChannelGroup;
  if (!gives_floats(first) || (missing == 0 && first.rank() > 1 && first.rank() <= kImageRank))
    return {};
  const Wire rows = pad(reshape(first.in(0), {1, 1, -1, count}), {0, 0, 0, 0, 0, 0, 0, missing},
                        std::numeric_limits<float>::lowest());
  const Wire indices(first.builder(), first.producer()->outputs.at(1));
  Wires best = first.builder().add_node(*first.producer(), {rows, first.in(1)},
                                        {first.type(), indices.type()});
  for (Wire& x : best) x = reshape(x, first.shape());
  return best;
}

// Finds the greatest value again and again, and strikes each out.
Wires to_repeated_arg_max(Wire first) {
  constexpr int32_t kMostPasses = 32;
  constexpr double kStruck = -std::numeric_limits<double>::infinity();
  const Wire x = first.in(0);
  const Wire indices(first.builder(), first.producer()->outputs.at(1));
  if (!gives_floats(x) || first.dim(-1) > kMostPasses || indices.type() != DataType::kInt32)
    return {};
  const Wire places = ints(x, sequence(x.dim(-1)));
  // What is left must beat what is struck out.
  Wire rest = maximum(x, std::numeric_limits<float>::lowest());
  Wires values;
  Wires positions;
  for (int32_t pass = 0; pass < first.dim(-1); ++pass) {
    const Wire best = expand_dims(arg_max(rest, int_scalar(x, x.rank() - 1), indices.type()), -1);
    const Wire is_best = equal(places, best);
    positions.push_back(best);
    values.push_back(reduce(Op::REDUCE_MAX, select(is_best, x, kStruck), {-1}, true));
    rest = select(is_best, kStruck, rest);
  }
  return {concat(values, -1), concat(positions, -1)};
}

// For int32, which wraps around to the right value.
Wire select_to_arithmetic(Wire y) {
  if (y.type() != DataType::kInt32 || y.in(0).is_constant()) return {};
  return y.in(2) + cast(y.in(0), DataType::kInt32) * (y.in(1) - y.in(2));
}

Wire move_bools_as_floats(Wire y) {
  const OpRule* rule = stock_rule(y.producer()->op);
  if (y.type() != DataType::kBool || !rule || !rule->shares_grid()) return {};
  Wires operands = y.operands();
  for (size_t i = 0; i < operands.size(); ++i) {
    if (rule->holds_data(i)) operands[i] = cast(operands[i], DataType::kFloat32);
  }
  return cast(y.builder().add_node(*y.producer(), operands, {DataType::kFloat32})[0], y.type());
}

Wire cast_without_bools(Wire y) {
  const Wire x = y.in(0);
  if (x.type() == y.type()) return {};
  if (y.type() == DataType::kBool) return binary(Op::NOT_EQUAL, x, 0);
  return x.type() == DataType::kBool ? select(x, scalar(y, 1), 0.0) : Wire();
}

std::vector<Rewrite> arithmetic_forms() {
  using enum Op;
  return {
      {"gelu", on_one_output<gelu>, GELU},
      {"power", on_one_output<power>, POW},
      {"sign", on_one_output<sign>, SIGN},
      {"clamp_to_one", on_one_output<clamp_to_one>, RELU_0_TO_1},
      {"clamp_to_one", on_one_output<clamp_to_one>, RELU_N1_TO_1},
      {"elu", on_one_output<elu>, ELU},
      {"ceiling", on_one_output<ceiling>, CEIL},
      {"square", on_one_output<square>, SQUARE},
      {"negation", on_one_output<negation>, NEG},
      {"floor_quotient", on_one_output<floor_quotient>, FLOOR_DIV},
      {"fake_quant", on_one_output<fake_quant>, FAKE_QUANT},
      {"rounding", on_one_output<rounding>, ROUND},
      {"zeros", on_one_output<zeros>, ZEROS_LIKE},
      {"sum_of_operands", on_one_output<sum_of_operands>, ADD_N},
      {"l2_normalization", on_one_output<l2_normalization>, L2_NORMALIZATION},
      {"l2_pool", on_one_output<l2_pool>, L2_POOL_2D},
      {"local_response", on_one_output<local_response>, LOCAL_RESPONSE_NORMALIZATION},
      {"log_softmax", on_one_output<spelled_out_log_softmax>, LOG_SOFTMAX},
      {"with_unit_beta", on_one_output<with_unit_beta>, SOFTMAX},
      {"arg_max_of_negation", on_one_output<arg_max_of_negation>, ARG_MIN},
      {"one_hot", on_one_output<one_hot>, ONE_HOT},
      {"product_of_halves", on_one_output<product_of_halves>, REDUCE_PROD},
      {"reduction_of_flags", on_one_output<reduction_of_flags>, REDUCE_ANY},
      {"reduction_of_flags", on_one_output<reduction_of_flags>, REDUCE_ALL},
  };
}

}  // namespace pare
