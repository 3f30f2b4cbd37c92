#pragma once

#include <cmath>

#include "runtime/ops/arithmetic.h"

namespace pare {

// The 8-bit grid that stock rounds a row of a hybrid layer's input to.
struct HybridGrid {
  // Zero for a row of zeros.
  float scale;
  // In multiples of the scale.
  Clamp steps;

  static bool is_asymmetric(const OpContext& context) {
    if (context.node->op == Op::FULLY_CONNECTED)
      return context.options<fb::FullyConnectedOptions>().asymmetric_inputs();
    if (context.node->op == Op::BATCH_MATMUL)
      return context.options<fb::BatchMatMulOptions>().asymmetric_inputs();
    return context.node->op != Op::CONV_2D || context.in(1).quantization->per_channel();
  }

  // The row's values, and zero, lie from `low` to `high`.
  static HybridGrid of(float low, float high, bool asymmetric) {
    const float scale = asymmetric ? (high - low) / 255 : std::max(high, -low) / 127;
    const float first = asymmetric && scale > 0 ? std::round(low / scale) : -127;
    return {scale, {first, first + 255}};
  }

  // Rounds a row to its own grid.
  static void round_row(std::span<const float> row, bool asymmetric, float* rounded) {
    if (row.empty()) return;
    const auto [least, most] = std::ranges::minmax(row);
    const HybridGrid grid = of(std::min(least, 0.0F), std::max(most, 0.0F), asymmetric);
    std::ranges::transform(row, rounded, [&](float x) {
      return grid.scale == 0 ? x : grid.scale * grid.steps(std::round(x / grid.scale));
    });
  }

  // The oldest converters labelled these signed weights uint8.
  static void dequantize_weights(const void* stored, const Value& weights, float* real) {
    dequantize_values(stored, weights.shape, *weights.quantization, DataType::kInt8, real);
  }
};

}  // namespace pare
