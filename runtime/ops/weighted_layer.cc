#include "runtime/ops/weighted_layer.h"

#include <cmath>

#include "runtime/ops/hybrid_grid.h"

namespace pare {
namespace {

bool asks_for_narrow_sums(const OpContext& context) {
  constexpr auto kInt32 = static_cast<int8_t>(DataType::kInt32);
  return context.options<fb::Conv2DOptions>().bias_type() == kInt32 ||
         context.options<fb::TransposeConvOptions>().bias_type() == kInt32 ||
         context.options<fb::FullyConnectedOptions>().bias_type() == kInt32;
}

}  // namespace

void LayerOperands::validate_bias() const {
  if (!bias) return;
  if (input.type == DataType::kInt16) {
    require_index_type(*bias, "the bias");
  } else {
    require_type(*bias, is_8bit(input.type) ? DataType::kInt32 : DataType::kFloat32, "the bias");
  }
  require(bias->size() == channels, "it has {} biases for {} channels", bias->size(), channels);
}

void LayerOperands::validate(const Value& output) const {
  const bool is_wide = input.type == DataType::kInt16;
  const bool quantized = is_8bit(input.type) || is_wide;
  if (!quantized) require_type(input, DataType::kFloat32, "the input");
  if (!is_hybrid() && !(is_wide && weights.type == DataType::kInt8))
    require_type(weights, input.type, "the weights");
  validate_bias();
  if (weights.type == DataType::kFloat32) return;
  const Quantization& q = *weights.quantization;
  require(!q.empty(), "its integer weights have no quantization scale");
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

WideMath::WideMath(const OpContext& context, const LayerOperands& layer)
    : weights_(layer.weights),
      bias_(layer.bias),
      input_zero_(layer.input.zero_point()),
      weight_zero_(layer.weights.quantization->zero_point()),
      has_small_products_(weights_.type == DataType::kInt8 && input_zero_ == 0 &&
                          weight_zero_ == 0),
      has_narrow_sums_(asks_for_narrow_sums(context)),
      requantizers_(channel_requantizers(context, layer.input, layer.weights, layer.channels)),
      widened_(weights_.type == DataType::kInt8 ? weights_.size() : 0) {
  if (context.node->op != Op::FULLY_CONNECTED) return;
  for (int32_t channel = 0; channel < layer.channels; ++channel) {
    exact_factors_.push_back(double{layer.input.scale()} * weights_.quantization->scale(channel) /
                             context.out().scale());
  }
}

int64_t WideMath::long_dot(const int16_t* x, const int16_t* w, int64_t count) const {
  // This many products of int16 and int8 add up within 32 bits, which vectors do far faster.
  constexpr int64_t kRun = 256;
  Sum sum = 0;
  for (int64_t first = 0; first < count; first += kRun) {
    int32_t part = 0;
    for (int64_t i = first, end = std::min(first + kRun, count); i < end; ++i) part += x[i] * w[i];
    sum += part;
  }
  return sum;
}

int16_t WideMath::finish(Sum sum, int32_t channel) const {
  if (bias_) sum = wrapping_add(sum, index_at(*bias_, channel));
  const Requantizer& requantize = requantizers_[channel];
  if (!exact_factors_.empty()) {
    const double steps = static_cast<double>(sum) * exact_factors_[channel];
    return static_cast<int16_t>(
        requantize.stored(std::llround(std::clamp<double>(steps, INT32_MIN, INT32_MAX))));
  }
  return static_cast<int16_t>(has_narrow_sums_
                                  ? requantize(static_cast<int32_t>(sum))
                                  : requantize.stored(requantize.multiplier.apply_wide(sum)));
}

const int16_t* WideMath::weights() {
  if (weights_.type == DataType::kInt16) return weights_.as<int16_t>();
  std::copy_n(weights_.as<int8_t>(), widened_.size(), widened_.begin());
  return widened_.data();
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
    HybridGrid::round_row(row, asymmetric_, &rounded_[start]);
  }
  return rounded_.data();
}

const float* HybridOperands::weights() {
  HybridGrid::dequantize_weights(weights_.data, weights_, real_weights_.data());
  return real_weights_.data();
}

}  // namespace pare
