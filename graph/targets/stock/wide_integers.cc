#include "graph/targets/stock/wide_integers.h"

#include <algorithm>
#include <limits>

#include "runtime/ops/traits.h"

namespace pare {
namespace {

bool is_constant_within(Wire x, int64_t least, int64_t most) {
  return x.is_constant() && std::ranges::all_of(x.values().to_vector<int64_t>(),
                                                [&](int64_t n) { return n >= least && n <= most; });
}

bool holds_32_bit_values(Wire x) {
  for (; x.producer(); x = x.in(0)) {
    switch (x.producer()->op) {
      case Op::SHAPE:
      case Op::ARG_MAX:
      case Op::ARG_MIN:
      case Op::WHERE:
        return true;
      case Op::CAST:
        return x.in(0).type() != DataType::kInt64 && !is_float(x.in(0).type());
      default:
        if (!only_moves(x.producer()->op)) return false;
    }
  }
  return is_constant_within(x, INT32_MIN, INT32_MAX);
}

// Iterative refinement of a float32 quotient. With the remainder taken off, the division is exact,
// and each round settles 21 more bits of it. The first stays a little short, so that it cannot
// overflow.
Wire floor_quotient(Wire a, Wire b, Wire remainder) {
  constexpr int kLaterRounds = 2;
  constexpr double kShort = 1 - 0x1p-22;
  const Wire multiple = a - remainder;
  const Wire divisor = cast(b, DataType::kFloat32);
  const auto estimate = [&](Wire dividend) {
    return cast(unary(Op::ROUND, dividend / divisor), DataType::kInt64);
  };
  Wire quotient = estimate(cast(a, DataType::kFloat32) * kShort);
  for (int round = 0; round < kLaterRounds; ++round)
    quotient = quotient + estimate(cast(multiple - quotient * b, DataType::kFloat32));
  return quotient;
}

Wire quotient_of(Wire result) {
  const Wire remainder = binary(Op::FLOOR_MOD, result.in(0), result.in(1));
  const Wire floor = floor_quotient(result.in(0), result.in(1), remainder);
  if (result.producer()->op == Op::FLOOR_DIV) return floor;
  const Wire was_rounded_down = both(less(floor, 0), binary(Op::NOT_EQUAL, remainder, 0));
  return floor + cast(was_rounded_down, DataType::kInt64);
}

// Exponentiation by squaring. Only 0, 1 and -1 have powers beyond the 63rd, and for them the
// exponent's parity is all that counts.
Wire power_of(Wire base, Wire exponent) {
  constexpr int kBits = 6;
  exponent = minimum(exponent, 62 + binary(Op::FLOOR_MOD, exponent, 2));
  Wire power = base * 0 + exponent * 0 + 1;
  for (int bit = 0; bit < kBits; ++bit, base = base * base) {
    const Wire is_set = less_equal(1 << bit, binary(Op::FLOOR_MOD, exponent, 2 << bit));
    if (is_set.uniform_value() != 0) power = select(is_set, power * base, power);
  }
  return power;
}

// The first extreme is the first place that equals it.
Wire place_of_extreme(Wire result) {
  const Wire x = result.in(0);
  const bool is_max = result.producer()->op == Op::ARG_MAX;
  const Wire extreme =
      reduce(is_max ? Op::REDUCE_MAX : Op::REDUCE_MIN, x, ints_of(result.in(1)), true);
  const Wire marks = binary(is_max ? Op::EQUAL : Op::NOT_EQUAL, x, extreme);
  return reemit(result, {cast(marks, DataType::kInt32), result.in(1)});
}

Wires unpacked(Wire first) {
  Wires parts;
  for (int32_t i = 0; i < std::ssize(first.producer()->outputs); ++i)
    parts.push_back(pick(first.in(0), first.options<fb::UnpackOptions>().axis(), i));
  return parts;
}

// The segment of each element, in a shape that broadcasts with the data.
Wire spread_segment_ids(Wire result) {
  Wire ids = result.in(1);
  while (ids.rank() < result.in(0).rank()) ids = expand_dims(ids, -1);
  return ids;
}

// SCATTER_ND adds up what lands in one place. Negative ids are left out.
Wire segment_sums(Wire result) {
  const Wire x = result.in(0);
  const Wire ids = result.in(1);
  Wires sizes = {reshape(result.in(2), Shape{})};
  for (int axis = ids.rank(); axis < x.rank(); ++axis) sizes.push_back(size_along(x, axis));
  const Wire counted = select(less(spread_segment_ids(result), 0), 0, x);
  return emit(Op::SCATTER_ND, {expand_dims(maximum(ids, 0), -1), counted, pack(sizes, 0)});
}

// Each segment reduces a copy of the data in which all that is not its own is `neutral`.
Wire segment_reduction(Wire result, Op reduction, int64_t neutral) {
  const Wire x = result.in(0);
  Wire segments = iota(reshape(result.in(2), Shape{}));
  while (segments.rank() <= x.rank()) segments = expand_dims(segments, -1);
  const Wire is_own = equal(segments, spread_segment_ids(result));
  Ints axes = sequence(result.in(1).rank());
  for (int32_t& axis : axes) ++axis;
  return reduce(reduction, select(is_own, x, constant(x, Array::scalar(neutral))), axes);
}

}  // namespace

bool fits_in_32_bits(Wire first) {
  switch (first.producer()->op) {
    case Op::UNPACK:
    case Op::ARG_MAX:
    case Op::ARG_MIN:
      return holds_32_bit_values(first.in(0));
    case Op::BITWISE_XOR:
    case Op::RIGHT_SHIFT:
      return holds_32_bit_values(first.in(0)) && holds_32_bit_values(first.in(1));
    case Op::DIV:
    case Op::FLOOR_DIV:
      return holds_32_bit_values(first.in(0)) && is_constant_within(first.in(1), 1, INT32_MAX);
    default:
      return false;
  }
}

Wires in_64_bit_ops(Wire first) {
  using Limits = std::numeric_limits<int64_t>;
  switch (first.producer()->op) {
    case Op::DIV:
    case Op::FLOOR_DIV:
      return {quotient_of(first)};
    case Op::POW:
      return {power_of(first.in(0), first.in(1))};
    case Op::SQUARED_DIFFERENCE: {
      const Wire difference = first.in(0) - first.in(1);
      return {difference * difference};
    }
    case Op::ARG_MAX:
    case Op::ARG_MIN:
      return {place_of_extreme(first)};
    case Op::UNPACK:
      return unpacked(first);
    case Op::UNSORTED_SEGMENT_SUM:
      return {segment_sums(first)};
    case Op::UNSORTED_SEGMENT_PROD:
      return {segment_reduction(first, Op::REDUCE_PROD, 1)};
    case Op::UNSORTED_SEGMENT_MAX:
      return {segment_reduction(first, Op::REDUCE_MAX, Limits::min())};
    case Op::UNSORTED_SEGMENT_MIN:
      return {segment_reduction(first, Op::REDUCE_MIN, Limits::max())};
    default:
      fail(
          "LiteRT cannot run it on int64 values. If they fit in 32 bits, cast them to int32 in "
          "the source model");
  }
}

}  // namespace pare
