#include "runtime/ops/weighted_layer.h"

#include <cmath>

#include "runtime/ops/hybrid_grid.h"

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
  constexpr int64_t kLanes = 8;  // independent sums, which the compiler can keep in vectors
  int64_t i = 0;
  float sum = 0;
  if (count >= kLanes) {
    std::array<float, kLanes> sums{};
    for (; i + kLanes <= count; i += kLanes) {
      for (int64_t lane = 0; lane < kLanes; ++lane) sums[lane] += x[i + lane] * w[i + lane];
    }
    sum = ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
  }
  for (; i < count; ++i) sum += x[i] * w[i];
  return sum;
}

HybridOperands::HybridOperands(const OpContext& context, const LayerOperands& layer)
    : input_(layer.input),
      weights_(layer.weights),
      rounded_(input_.size()),
      real_weights_(weights_.size()) {
  asymmetric_ = HybridGrid::is_asymmetric(context);
  const Op op = context.node->op;
  row_length_ = op == Op::FULLY_CONNECTED ? weights_.dim(1)
                : op == Op::BATCH_MATMUL  ? input_.dim(-1)
                                          : element_count(input_.shape, 1, input_.rank());
}

const float* HybridOperands::rounded_input() {
  for (int64_t start = 0; start < std::ssize(rounded_); start += row_length_) {
    const std::span row(input_.as<float>() + start, row_length_);
    const auto [least, most] = std::ranges::minmax(row);
    const HybridGrid grid =
        HybridGrid::of(std::min(least, 0.0F), std::max(most, 0.0F), asymmetric_);
    std::ranges::transform(row, rounded_.begin() + start, [&](float x) {
      return grid.scale == 0 ? x : grid.scale * grid.steps(std::round(x / grid.scale));
    });
  }
  return rounded_.data();
}

const float* HybridOperands::weights() {
  HybridGrid::dequantize_weights(weights_.data, weights_, real_weights_.data());
  return real_weights_.data();
}

}  // namespace pare
