#pragma once

#include <array>
#include <memory>

#include "runtime/ops/arithmetic.h"

// What convolutions and dense layers share. Each op writes its loops once, against a "math" object
// that says how products are summed and how a sum becomes an output.
namespace pare {

struct LayerOperands {
  const Value& input;
  const Value& weights;
  const Value* bias;
  int32_t channels;
  // The axis of the weights that counts output channels.
  int channel_axis;

  // Checks types, the bias and quantization.
  void validate(const Value& output) const;
  void validate_bias() const;
  // Float activations with 8-bit weights.
  bool is_hybrid() const { return input.type == DataType::kFloat32 && is_8bit(weights.type); }
};

struct FloatMath {
  using Element = float;
  using Sum = float;
  const Value* bias;
  Clamp clamp;

  static float product(float x, float w) { return x * w; }
  static float dot(const float* x, const float* w, int64_t count);
  float finish(float sum, int32_t channel) const {
    return clamp(bias ? sum + bias->as<float>()[channel] : sum);
  }
};

template <typename T>
struct IntegerMath {
  using Element = T;
  // Unsigned, so that overflow wraps as the hardware's does.
  using Sum = uint32_t;
  const Value* bias;
  int16_t input_zero;
  int16_t weight_zero;
  std::vector<Requantizer> requantizers;

  Sum product(T x, T w) const {
    return static_cast<int16_t>(x - input_zero) * static_cast<int16_t>(w - weight_zero);
  }
  Sum dot(const T* x, const T* w, int64_t count) const {
    Sum sum = 0;
    for (int64_t i = 0; i < count; ++i) sum += product(x[i], w[i]);
    return sum;
  }
  T finish(Sum sum, int32_t channel) const {
    if (bias) sum += bias->as<int32_t>()[channel];
    return static_cast<T>(requantizers[channel](static_cast<int32_t>(sum)));
  }
};

// For int16 activations. Weights that are int8 are widened first.
class WideMath {
 public:
  using Element = int16_t;
  using Sum = int64_t;

  WideMath(const OpContext& context, const LayerOperands& layer);

  Sum product(int16_t x, int16_t w) const { return Sum{x - input_zero_} * (w - weight_zero_); }
  Sum dot(const int16_t* x, const int16_t* w, int64_t count) const {
    constexpr int64_t kFewestForVectors = 8;
    if (has_small_products_ && count >= kFewestForVectors) return long_dot(x, w, count);
    Sum sum = 0;
    for (int64_t i = 0; i < count; ++i) sum += product(x[i], w[i]);
    return sum;
  }
  int16_t finish(Sum sum, int32_t channel) const;
  const int16_t* weights();

 private:
  Sum long_dot(const int16_t* x, const int16_t* w, int64_t count) const;

  const Value& weights_;
  const Value* bias_;
  int32_t input_zero_;
  int32_t weight_zero_;
  // Whether they are of a plain int16 and a plain int8.
  bool has_small_products_;
  // Whether the file asks for sums of 32 bits, which round as those of 8-bit layers do.
  bool has_narrow_sums_;
  std::vector<Requantizer> requantizers_;
  // For a dense layer, which rounds once. Its sums are too wide for a Multiplier.
  std::vector<double> exact_factors_;
  std::vector<int16_t> widened_;
};

// Room for one sum of any math.
inline constexpr size_t kSumBytes = sizeof(WideMath::Sum);

// Stock runs a hybrid layer by quantizing each row of its input to 8 bits. This has the same effect
// in float: it rounds the rows to that grid, and holds the dequantized weights.
class HybridOperands {
 public:
  HybridOperands(const OpContext& context, const LayerOperands& layer);
  const float* rounded_input();
  const float* weights();

 private:
  const Value& input_;
  const Value& weights_;
  bool asymmetric_;
  int64_t row_length_;
  std::vector<float> rounded_;
  std::vector<float> real_weights_;
};

// `loops` is called as loops(math, input, weights, output), with pointers to Math::Element.
template <typename Loops>
Kernel layer_kernel(const OpContext& context, const LayerOperands& layer, Loops loops) {
  const Value& y = context.out();
  if (layer.input.type == DataType::kInt16) {
    return [=, &y, math = WideMath(context, layer)]() mutable {
      loops(math, static_cast<const int16_t*>(layer.input.as<int16_t>()), math.weights(),
            y.as<int16_t>());
    };
  }
  if (layer.input.type != DataType::kFloat32) {
    return dispatch<uint8_t, int8_t>(y.type, [&]<typename T>(T) -> Kernel {
      const IntegerMath<T> math{
          layer.bias, static_cast<int16_t>(layer.input.zero_point()),
          static_cast<int16_t>(layer.weights.quantization->zero_point()),
          channel_requantizers(context, layer.input, layer.weights, layer.channels)};
      return [=, &y] { loops(math, layer.input.as<T>(), layer.weights.as<T>(), y.as<T>()); };
    });
  }
  const FloatMath math{layer.bias, Clamp::of(context.node->activation())};
  const auto hybrid =
      layer.is_hybrid() ? std::make_shared<HybridOperands>(context, layer) : nullptr;
  return [=, &y] {
    loops(math, hybrid ? hybrid->rounded_input() : layer.input.as<float>(),
          hybrid ? hybrid->weights() : layer.weights.as<float>(), y.as<float>());
  };
}

}  // namespace pare
