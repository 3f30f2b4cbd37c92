// LiteRT has next to no float64 kernels. The inputs' values are unknown here, so these checks go by
// what the constants and the integer inputs show.
#include <algorithm>
#include <cmath>
#include <limits>

#include "converter/lowering/faithful.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

// Rounding to float32 changes a value by up to this share of it.
constexpr double kRounding = 0x1p-24;
// How far off a centred and scaled value may be. Such values are around 1.
constexpr double kLargestError = 0x1p-11;

[[noreturn]] void refuse(std::string_view cause) {
  fail(
      "it needs float64, and LiteRT computes in float32: {}. Do that step before the model, and "
      "cut the graph after it with --input",
      cause);
}

// Of the finite elements.
double largest_magnitude(const Array& values) {
  double largest = 0;
  for (const double value : values.to_vector<double>()) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

bool has_type(const Call& call, std::string_view key, tf::DataType type) {
  const tf::AttrValue* value = call.attr.find(key);
  return value && value->type() == type;
}

// Such as a timestamp, and unlike a count or an index that the model works out.
bool comes_from_int64_input(Wire x) {
  while (x.type() == DataType::kInt64 && x.producer()) x = x.in(0);
  return x.type() == DataType::kInt64 && !x.is_constant();
}

// Which of two operands is the only constant.
std::optional<size_t> constant_side(const Call& call) {
  if (call.count() != 2 || !call.symbols[0].wire || !call.symbols[1].wire ||
      call[0].is_constant() == call[1].is_constant())
    return std::nullopt;
  return call[0].is_constant() ? 0 : 1;
}

// A value that has a constant taken from it is likely near that constant, and was rounded at that
// size. A positive constant that is added to a computed value restores an offset, and loses
// nothing.
Wire error_of_centring(const Call& call) {
  const std::optional<size_t> side = constant_side(call);
  if (!side) return {};
  const bool adds = is_one_of(call.op(), "Add AddV2 BiasAdd");
  if (!adds && !is_one_of(call.op(), "Sub SquaredDifference")) return {};
  const Wire offset = call[*side];
  const bool restores = adds && call[1 - *side].producer();
  return unary(Op::ABS, restores ? minimum(offset, 0) : offset) * kRounding;
}

// The operand's error, if the node only scales it.
Wire scaled_error(const Call& call) {
  const std::optional<size_t> side = constant_side(call);
  const bool divides = is_one_of(call.op(), "Div RealDiv") && side == 1;
  if (!side || (!divides && call.op() != "Mul")) return {};
  const auto error = call.frame.lost_digits.find(call[1 - *side].id());
  if (error == call.frame.lost_digits.end()) return {};
  const Wire factor = unary(Op::ABS, call[*side]);
  return divides ? error->second / factor : error->second * factor;
}

void check_large_constants(const Call& call, Wire result) {
  const bool compares = result.type() == DataType::kBool;
  const bool cancels = result.is_constant() && is_one_of(call.op(), "Add AddV2 Sub");
  if (!compares && !result.is_constant()) return;
  bool has_infinity = false;
  for (const Symbol& operand : call.symbols) {
    if (!operand.wire.is_constant()) continue;
    const double size = largest_magnitude(operand.wire.values());
    if (size * kRounding > 1 &&
        (compares ||
         (cancels && size * kRounding > kLargestError * largest_magnitude(result.values()))))
      refuse(fmt::format("near {:g}, float32 cannot tell whole numbers apart", size));
    has_infinity = has_infinity || std::ranges::any_of(operand.wire.values().to_vector<double>(),
                                                       [](double x) { return std::isinf(x); });
  }
  if (!has_infinity && is_one_of(call.op(), "Mul Square Pow Exp") &&
      std::ranges::any_of(result.values().to_vector<double>(),
                          [](double x) { return std::isinf(x); }))
    refuse("a constant that it computes is too large");
}

// What is divided by a large number is larger still, as seconds since 1970 are than a day's.
void check_remainder(const Call& call) {
  constexpr double kLargestDivisor = 1024;
  if (is_one_of(call.op(), "Mod FloorMod TruncateMod") && constant_side(call) == 1 &&
      largest_magnitude(call[1].values()) > kLargestDivisor)
    refuse("a remainder by a large number is the last digits of a larger one");
}

void track_wide_integers(const Call& call, Wire result) {
  std::set<TensorId>& wide = call.frame.wide_integers;
  const bool is_cast = call.op() == "Cast";
  if (is_cast && has_type(call, "DstT", tf::DT_DOUBLE) && comes_from_int64_input(call[0]))
    wide.insert(result.id());
  const auto operands = std::ranges::count_if(
      call.symbols, [&](const Symbol& operand) { return wide.contains(operand.wire.id()); });
  if (operands == 0 || !has_type(call, is_cast ? "SrcT" : "T", tf::DT_DOUBLE)) return;
  if (is_one_of(call.op(), "Mod FloorMod FloorDiv Floor Ceil Round Sin Cos") ||
      (is_cast && is_index(result.type())) ||
      (operands > 1 && (call.op() == "Sub" || result.type() == DataType::kBool)))
    refuse("it works on the last digits of an int64 input");
  wide.insert(result.id());
}

// Whether it holds elements of a float64 or integer input, whose last digits float32 drops.
bool is_wide_input(const Frame& frame, Wire x) {
  while (!frame.widened.contains(x.id()) && x.producer() &&
         (only_moves(x.producer()->op) || x.producer()->op == Op::CAST))
    x = x.in(0);
  return !frame.widened.contains(x.id()) && !x.producer() && !x.is_constant();
}

// A graph that subtracts its inputs in float64 and then narrows the result, as with timestamps,
// shows that the order matters.
void track_differences(const Call& call, Wire result) {
  Frame& frame = call.frame;
  const bool is_cast = call.op() == "Cast";
  if (is_cast && has_type(call, "SrcT", tf::DT_FLOAT) && has_type(call, "DstT", tf::DT_DOUBLE))
    frame.widened.insert(result.id());
  if (!has_type(call, is_cast ? "SrcT" : "T", tf::DT_DOUBLE)) return;
  const bool follows = std::ranges::any_of(call.symbols, [&](const Symbol& operand) {
    return frame.differences.contains(operand.wire.id());
  });
  if (follows && is_cast && has_type(call, "DstT", tf::DT_FLOAT))
    refuse("it subtracts its inputs before it narrows them");
  if (follows ||
      (call.op() == "Sub" && is_wide_input(frame, call[0]) && is_wide_input(frame, call[1])))
    frame.differences.insert(result.id());
}

}  // namespace

void require_fits_float32(const Array& values) {
  const double largest = largest_magnitude(values);
  if (largest > std::numeric_limits<float>::max() ||
      (largest > 0 && largest < std::numeric_limits<float>::min()))
    refuse(fmt::format("{:g} is outside its range", largest));
  // As the bound 1 - 1e-12 does, which is there to keep a logarithm finite.
  constexpr double kLeastDeliberateGap = 0x1p-50;
  if (values.size() == 1 && static_cast<float>(largest) == 1 &&
      std::abs(largest - 1) > kLeastDeliberateGap)
    refuse(fmt::format("{} would become 1", largest));
}

void require_enough_digits(const Frame& frame, Wire wire) {
  const auto error = frame.lost_digits.find(wire.id());
  if (error == frame.lost_digits.end()) return;
  const double size = largest_magnitude(error->second.values());
  if (size > kLargestError)
    refuse(fmt::format("a large offset is taken from '{}', which would be off by up to {:.2g}",
                       wire.tensor().name, size));
}

void track_lost_digits(const Call& call, const Symbols& results) {
  if (hands_on(call) || results.empty() || !results[0].wire) return;
  const Wire result = results[0].wire;
  track_wide_integers(call, result);
  track_differences(call, result);
  if (call.op() == "Cast" && result == call[0]) return;
  Wire error = scaled_error(call);
  if (!error) {
    for (const Symbol& operand : call.symbols) require_enough_digits(call.frame, operand.wire);
    if (!has_type(call, "T", tf::DT_DOUBLE)) return;
    check_large_constants(call, result);
    check_remainder(call);
    error = error_of_centring(call);
  }
  if (error.is_constant()) call.frame.lost_digits[result.id()] = error;
}

}  // namespace pare
