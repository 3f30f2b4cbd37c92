#pragma once

#include <array>
#include <type_traits>
#include <vector>

#include "runtime/base/fixed_point.h"
#include "runtime/ops/op.h"

// How ops clamp and round. Backends that must match the reference in every byte take their
// parameters from here.
namespace pare {

// The interval that a fused activation clamps to. NaN passes through.
struct Clamp {
  float min;
  float max;

  // Fails for TANH and SIGN_BIT, which are no clamps.
  static Clamp of(Activation activation);
  float operator()(float x) const { return x < min ? min : x > max ? max : x; }
};

// The stored values that a quantized output may take under a fused activation.
IntegerRange stored_range(Activation activation, const Value& output);

// Takes an int32 accumulator to a stored output value.
struct Requantizer {
  Multiplier multiplier;
  int32_t zero_point;
  IntegerRange range;
  bool rounds_once = false;

  static Requantizer of(Multiplier multiplier, const Value& output,
                        Activation activation = Activation::NONE) {
    return {multiplier, output.zero_point(), stored_range(activation, output)};
  }
  int32_t operator()(int32_t accumulator) const {
    return stored(rounds_once ? multiplier.apply_once(accumulator) : multiplier.apply(accumulator));
  }
  // For a distance from zero that is in the output's steps already.
  int32_t stored(int64_t steps) const {
    return static_cast<int32_t>(std::clamp<int64_t>(steps + zero_point, range.min, range.max));
  }
};

// One per output channel of a convolution or dense layer. The accumulator is the bias plus the sum
// of (input - zero point) * (weight - zero point).
std::vector<Requantizer> channel_requantizers(const OpContext& context, const Value& input,
                                              const Value& weights, int32_t channels);

// Quantized ADD, SUB and SQUARED_DIFFERENCE bring both operands to one finer scale first.
struct CommonScale {
  struct Operand {
    int32_t zero_point;
    Multiplier multiplier;
    int left_shift;
    int32_t operator()(int32_t stored) const {
      return multiplier.apply((stored - zero_point) * (1 << left_shift));
    }
  };
  Operand a;
  Operand b;
  Requantizer output;

  // Fails for an output so fine that stock aborts.
  static CommonScale of(const OpContext& context);
};

// A quantized comparison first rounds each real value to a whole number of units.
struct ComparedOperand {
  static constexpr int32_t kUnits = 256;  // in a real value of 1

  int32_t zero_point;
  Multiplier multiplier;

  static ComparedOperand of(const Value& operand);
  int32_t operator()(int32_t stored) const {
    // At a scale above 1, stock shifts right by a negative count, which leaves only the sign.
    if (multiplier.shift > 0) return stored < zero_point ? -1 : 1;
    return multiplier.apply((stored - zero_point) * kUnits);
  }
};

// For quantized MUL, whose accumulator is (a - zero point) * (b - zero point).
Requantizer product_requantizer(const OpContext& context);
// For quantized PRELU. Below zero the accumulator is that of MUL, otherwise x - zero point.
struct PreluRequantizers {
  Requantizer positive;
  Requantizer negative;
  static PreluRequantizers of(const OpContext& context);
};
// For quantized MEAN and SUM of `count` values; the accumulator sums input - zero point.
Requantizer sum_requantizer(const OpContext& context, int64_t count);

// Maps each byte of an 8-bit input to a byte of an 8-bit output.
using ByteTable = std::array<uint8_t, 256>;
// `function` maps a stored input value to a stored output value, which is then saturated.
ByteTable make_table(DataType input, DataType output,
                     const std::function<int64_t(int32_t)>& function);
// Changes the scale and zero point, as QUANTIZE between 8-bit types does.
ByteTable requantization_table(const Value& input, const Value& output,
                               Activation activation = Activation::NONE);
Kernel table_kernel(const OpContext& context, const ByteTable& table);

template <typename T>
T saturate(int64_t value) {
  return static_cast<T>(
      std::clamp<int64_t>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

// Integer arithmetic that wraps around, as TensorFlow's does; plain arithmetic on floats.
template <typename T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::type_identity<T>>::type;
inline constexpr auto wrapping_add = []<typename T>(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
};
inline constexpr auto wrapping_subtract = []<typename T>(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
};
inline constexpr auto wrapping_multiply = []<typename T>(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
};

}  // namespace pare
