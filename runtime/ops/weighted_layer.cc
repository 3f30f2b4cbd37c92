#include "runtime/ops/weighted_layer.h"

#include <cmath>
#include <numeric>

namespace pare {

void LayerOperands::validate(const Value& output) const {
  const bool quantized = is_8bit(input.type);
  if (!quantized) require_type(input, DataType::kFloat32, "the input");
  if (!is_hybrid()) require_type(weights, input.type, "the weights");
  if (bias) {
    require_type(*bias, quantized ? DataType::kInt32 : DataType::kFloat32, "the bias");
    require(bias->size() == channels, "it has {} biases for {} channels", bias->size(), channels);
  }
  if (!is_8bit(weights.type)) return;
  const Quantization& q = *weights.quantization;
  require(!q.empty(), "its 8-bit weights have no quantization scale");
  require(!q.per_channel() || (q.axis == channel_axis && std::ssize(q.scales) == channels &&
                               std::ranges::count(q.zero_points, q.zero_points[0]) == channels),
          "its weights need one scale per output channel, and one zero point");
  if (quantized) {
    input.scale();
    output.scale();
  }
}

float FloatMath::dot(const float* x, const float* w, int64_t count) {
  constexpr int64_t kLanes = 16;  // independent sums, which the compiler can keep in vectors
  int64_t i = 0;
  float sum = 0;
  if (count >= kLanes) {
    std::array<float, kLanes> sums{};
    for (; i + kLanes <= count; i += kLanes) {
      for (int64_t lane = 0; lane < kLanes; ++lane) sums[lane] += x[i + lane] * w[i + lane];
    }
    sum = std::accumulate(sums.begin(), sums.end(), 0.0F);
  }
  for (; i < count; ++i) sum += x[i] * w[i];
  return sum;
}

HybridOperands::HybridOperands(const OpContext& context, const LayerOperands& layer)
    : input_(layer.input),
      weights_(layer.weights),
      rounded_(input_.size()),
      real_weights_(weights_.size()) {
  if (context.node->op == Op::FULLY_CONNECTED) {
    asymmetric_ = context.options<fb::FullyConnectedOptions>().asymmetric_inputs();
    row_length_ = weights_.dim(1);
  } else {
    asymmetric_ = context.node->op != Op::CONV_2D || weights_.quantization->per_channel();
    row_length_ = element_count(input_.shape, 1, input_.rank());
  }
}

const float* HybridOperands::rounded_input() {
  for (int64_t start = 0; start < std::ssize(rounded_); start += row_length_) {
    const std::span row(input_.as<float>() + start, row_length_);
    const auto [least, most] = std::ranges::minmax(row);
    const float low = std::min(least, 0.0F);
    const float high = std::max(most, 0.0F);
    const float scale = asymmetric_ ? (high - low) / 255 : std::max(high, -low) / 127;
    const float first = asymmetric_ ? std::round(low / scale) : -127;
    std::ranges::transform(row, rounded_.begin() + start, [&](float x) {
      return scale > 0 ? scale * Clamp{first, first + 255}(std::round(x / scale)) : 0;
    });
  }
  return rounded_.data();
}

const float* HybridOperands::weights() {
  // The oldest converters labelled these signed weights uint8.
  dequantize_values(weights_.data, weights_.shape, *weights_.quantization, DataType::kInt8,
                    real_weights_.data());
  return real_weights_.data();
}

}  // namespace pare
