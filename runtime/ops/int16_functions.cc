#include "runtime/ops/int16_functions.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace pare {
namespace {

constexpr float kUnitScale = 0x1p-15F;
// From the least int16 to the greatest.
constexpr double kSteps = 65535;
// Softmax takes exp(-10) for the exponential of any lesser difference.
constexpr double kExpWidth = 10;

// The results of these functions lie within -1 and 1, and fill the range of int16.
void require_unit_output(const OpContext& context) {
  constexpr float kTolerance = 1e-3F;
  require(std::abs(context.out().scale() / kUnitScale - 1) <= kTolerance &&
              context.in().zero_point() == 0 && context.out().zero_point() == 0,
          "in 16 bits it needs zero points of 0, and an output scale of 1/32768");
}

// The logistic function at every 24th, in steps of 2^-16. Each knot is moved by half of what the
// line to the next one misses in its middle.
const std::array<int32_t, 256>& sigmoid_knots() {
  static const auto kKnots = [] {
    const auto at = [](double place) { return 0x1p16 / (1 + std::exp(-place / 24)); };
    std::array<int32_t, 256> knots{};
    for (int i = 0; i < std::ssize(knots); ++i) {
      const double missed = at(i + 0.5) - (at(i) + at(i + 1)) / 2;
      knots[i] = static_cast<int32_t>(std::lround(at(i) + missed / 2));
    }
    knots.back() = UINT16_MAX;
    return knots;
  }();
  return kKnots;
}

// `place` and the result have `bits` more bits than the knots' numbers and values.
int32_t interpolate_sigmoid(int32_t place, int bits, int32_t beyond) {
  const auto& knots = sigmoid_knots();
  const int32_t knot = place >> bits;
  if (knot + 1 >= std::ssize(knots)) return beyond << bits;
  return (knots[knot] << bits) + (place & ((1 << bits) - 1)) * (knots[knot + 1] - knots[knot]);
}

}  // namespace

// The order of these operations is TFLite's.
template <typename Real>
InterpolatedTable InterpolatedTable::of(const std::function<Real(Real)>& function, Real scale,
                                        int32_t zero_point, Real output_scale) {
  const Real first = scale * static_cast<Real>(INT16_MIN - zero_point);
  const Real last = scale * static_cast<Real>(INT16_MAX - zero_point);
  const Real width = (last - first) / kSegments;
  const Real gain = Real{1 << 16} / (output_scale * INT16_MAX - output_scale * INT16_MIN);
  const auto stored = [](Real steps) {
    return static_cast<int16_t>(
        quantize_value(static_cast<float>(std::round(steps)), 1, 0, range_of(DataType::kInt16)));
  };
  InterpolatedTable table;
  for (int i = 0; i < kSegments; ++i) {
    const Real x = first + static_cast<Real>(i) * width;
    const Real here = std::round(function(x) * gain);
    const Real next = function(first + static_cast<Real>(i + 1) * width) * gain;
    // Half of what the line misses in its middle goes to the knot.
    const Real missed = std::round((next + here) / 2) - std::round(function(x + width / 2) * gain);
    table.knots_[i] = stored(here - std::round(missed / 2));
  }
  table.knots_.back() = stored(function(last) * gain);
  return table;
}

template InterpolatedTable InterpolatedTable::of(const std::function<float(float)>&, float, int32_t,
                                                 float);

int16_t InterpolatedTable::operator()(int16_t stored) const {
  constexpr int kBits = 7;  // of a place within a segment
  const int segment = kSegments / 2 + (stored >> kBits);
  const auto rise = static_cast<int16_t>(knots_[segment + 1] - knots_[segment]);
  const int within = stored & ((1 << kBits) - 1);
  return static_cast<int16_t>(knots_[segment] + ((rise * within + (1 << (kBits - 1))) >> kBits));
}

Int16Sigmoid::Int16Sigmoid(const OpContext& context) : is_tanh_(context.node->op == Op::TANH) {
  constexpr int kMostShift = 30;
  require_unit_output(context);
  double factor = context.in().scale() * 3.0 * 0x1p12;
  require(factor <= UINT16_MAX, "its input's scale is too coarse for stock LiteRT");
  for (; 2 * factor <= INT16_MAX && shift_ <= kMostShift; factor *= 2) ++shift_;
  multiplier_ = static_cast<int32_t>(factor);
}

// Both are symmetric about zero, and tanh(x) is 2 * logistic(2 * x) - 1.
int16_t Int16Sigmoid::operator()(int16_t stored) const {
  const auto x =
      static_cast<int32_t>((int64_t{stored} * multiplier_ + (int64_t{1} << shift_) / 2) >> shift_);
  if (is_tanh_) {
    const int32_t y = interpolate_sigmoid(std::abs(x), 8, UINT16_MAX) - (1 << 23);
    return static_cast<int16_t>(((x >= 0 ? y : -y - 1) + (1 << 7)) >> 8);
  }
  const int32_t y = interpolate_sigmoid(std::abs(x), 9, UINT16_MAX - 1);
  return static_cast<int16_t>(((x >= 0 ? y : (1 << 25) - y - 1) + (1 << 9)) >> 10);
}

Int16Softmax::Int16Softmax(const OpContext& context)
    : to_table_steps_(
          Multiplier::of(context.in().scale() * context.options<fb::SoftmaxOptions>().beta() /
                         (kExpWidth / kSteps))) {
  require_unit_output(context);
}

void Int16Softmax::operator()(std::span<const int16_t> x, int16_t* y) const {
  static const auto kExp = InterpolatedTable::of<double>(
      [](double value) { return std::exp(value); }, kExpWidth / kSteps, INT16_MAX, 2 / kSteps);
  // Of values from 1 to 2, which the input gives less 1.
  static const auto kReciprocal = InterpolatedTable::of<double>(
      [](double value) { return 1 / (1 + value); }, 1 / kSteps, INT16_MIN, 2 / kSteps);
  const int32_t most = std::ranges::max(x);
  int64_t sum = 0;
  // Stock's left shift wraps around, as it does at the scale that a mask of -1e9 brings.
  const int left_shift = std::max(to_table_steps_.shift, 0);
  const Multiplier rest{to_table_steps_.mantissa, to_table_steps_.shift - left_shift};
  for (size_t i = 0; i < x.size(); ++i) {
    const int32_t place = rest.apply(wrapping_multiply(x[i] - most, 1 << left_shift));
    sum += y[i] = kExp(saturate<int16_t>(int64_t{place} + INT16_MAX));
  }
  // The sum is 2^exponent times a number from 1 to 2, here with 16 bits after its point.
  const int exponent = static_cast<int>(std::bit_width(static_cast<uint64_t>(sum))) - 1;
  const int64_t mantissa = (((sum << 17) >> exponent) + 1) / 2;
  const int64_t reciprocal = kReciprocal(saturate<int16_t>(mantissa - (1 << 16) + INT16_MIN));
  for (int16_t& value : std::span(y, x.size()))
    value = saturate<int16_t>((value * reciprocal + (int64_t{1} << exponent) / 2) >> exponent);
}

}  // namespace pare
