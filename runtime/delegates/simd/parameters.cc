#include "runtime/delegates/simd/parameters.h"

#include <bit>
#include <cmath>

#include "runtime/ops/block_weights.h"
#include "runtime/ops/hybrid_grid.h"
#include "runtime/ops/transposed_and_3d.h"

namespace pare::simd {

Window window_of_phases(const Window& window) {
  const int32_t size = divide_up(window.size, window.stride);
  return {.input = window.output,
          .output = divide_up(window.input + window.pad_before, window.stride),
          .size = size,
          .pad_before = size - 1};
}

Parameters::Parameters(const Lowering& lowering, int32_t channels)
    : graph_(lowering.graph()),
      context_(lowering.context()),
      slots_(LayerSlots::of(lowering.node().op).value_or(LayerSlots())),
      channels_(channels),
      input_offset_(lowering.kernels().input_offset) {
  const Node& node = *context_.node;
  const Value& weights = context_.in(1);
  require(graph_.is_constant(node.inputs[1]) &&
              (node.input(slots_.bias) == kAbsent || graph_.is_constant(node.input(slots_.bias))),
          "the weights or the bias are not constant");
  require(weights.size() > 0, "it has no weights");
  if (!is_8bit(weights.type)) return;
  if (const std::optional<BlockWeights> blocks = BlockWeights::of(context_)) {
    std::optional<std::vector<float>> units = blocks->row_units(channels);
    require(units && HybridGrid::is_asymmetric(context_),
            "it has no kernels for such blocks of weights");
    scales_ = std::move(*units);
    return;
  }
  scales_.reserve(channels);
  for (int32_t channel = 0; channel < channels; ++channel)
    scales_.push_back(weights.quantization->scale(channel_of(channel)));
  if (is_hybrid()) return;
  const double largest_sum =
      255.0 * 255 * static_cast<double>(weights.size()) / context_.out().dim(-1);
  const double ratio = static_cast<double>(input().scale()) / context_.out().scale();
  const std::vector<double> biases = bias();
  for (int32_t channel = 0; channel < channels; ++channel) {
    scales_[channel] = static_cast<float>(scales_[channel] * ratio);
    require(scales_[channel] * (largest_sum + std::abs(biases[channel])) < 0x1p31 - 0x1p10,
            "the requantization factor is too large");
  }
}

int32_t Parameters::zero_point() const {
  const Quantization& quantization = *context_.in(1).quantization;
  return quantization.empty() ? 0 : quantization.zero_point();
}

bool Parameters::has_signed_bytes() const {
  return (is_hybrid() || context_.in(1).type == DataType::kInt8) && zero_point() == 0;
}

double Parameters::share_of_zeros() const {
  constexpr int64_t kSamples = 512;
  // A large prime, so that the samples fall evenly on rows, columns and blocks.
  constexpr int64_t kStep = 2'654'435'761;
  const Array stored =
      BlockWeights::of(context_) ? graph_.constant(context_.node->inputs[1]) : stored_weights();
  const int64_t size = stored.size();
  const int64_t count = std::min(size, kSamples);
  const bool is_float = stored.type == DataType::kFloat32;
  const auto zero = static_cast<uint8_t>(zero_point());
  int64_t zeros = 0;
  const int64_t step = kStep % size;
  for (int64_t i = 0, at = 0; i < count; ++i, at += step) {
    if (at >= size) at -= size;
    if (is_float ? stored.data.as<float>()[at] == 0 : stored.data.as<uint8_t>()[at] == zero)
      ++zeros;
  }
  return static_cast<double>(zeros) / static_cast<double>(count);
}

std::vector<Cell> Parameters::integer_bias(const std::vector<int32_t>& sums) const {
  const std::vector<double> given = bias();
  const uint32_t offset = zero_byte(input()) - input_offset_;
  std::vector<Cell> cells;
  for (int32_t channel = 0; channel < channels_; ++channel)
    cells.push_back(
        std::bit_cast<Cell>(static_cast<int32_t>(given[channel]) - offset * sums[channel]));
  return padded(std::move(cells));
}

std::vector<float> Parameters::float_bias() const {
  const std::vector<double> values = bias();
  return padded({values.begin(), values.end()});
}

std::vector<float> Parameters::padded(std::vector<float> values) const {
  values.resize(channels_ + kCellsPerLine);
  return values;
}

Buffer Parameters::float_weights() const {
  if (!is_hybrid()) return stored_weights().data;
  const std::vector<int16_t> steps = integer_weights();
  const size_t row_length = steps.size() / channels_;
  std::vector<float> real(steps.size());
  const bool is_by_rows = slots_.channel_axis == 0;
  const size_t run = is_by_rows ? row_length : channels_;
  for (size_t first = 0, row = 0; first < real.size(); first += run, ++row) {
    for (size_t i = 0; i < run; ++i)
      real[first + i] = static_cast<float>(steps[first + i]) * scales_[is_by_rows ? row : i];
  }
  return Buffer::adopt(std::move(real));
}

std::vector<int16_t> Parameters::integer_weights() const {
  const Array stored = stored_weights();
  const int32_t zero = zero_point();
  std::vector<int16_t> weights(stored.data.size());
  // The oldest converters labelled a hybrid layer's signed weights uint8.
  dispatch<uint8_t, int8_t>(is_hybrid() ? DataType::kInt8 : stored.type, [&]<typename T>(T) {
    std::ranges::transform(stored.data.as<T>(), weights.begin(),
                           [&](T weight) { return static_cast<int16_t>(weight - zero); });
  });
  return weights;
}

Matrix Parameters::matrix(const Image& input, int32_t taps) const {
  Matrix matrix{channels_, taps * input.planes(), input.is_8bit};
  // A depthwise filter, here on one channel, has its output channels last.
  const bool is_transposed = context_.node->op == Op::DEPTHWISE_CONV_2D;
  if (!input.is_8bit) {
    const Buffer weights = float_weights();
    matrix.terms = {is_transposed ? Buffer::adopt(transposed(weights.as<float>(), channels_))
                                  : weights};
    return matrix;
  }
  if (has_signed_bytes() && !is_transposed && input.channels % kBytesPerCell == 0) {
    const Buffer stored = stored_weights().data;
    const bool is_aligned = reinterpret_cast<uintptr_t>(stored.data()) % alignof(Cell) == 0;
    matrix.terms = {is_aligned ? stored : Buffer::copy_of(stored.data(), stored.size())};
    return matrix;
  }
  std::vector<int16_t> weights = integer_weights();
  if (is_transposed) weights = transposed<int16_t>(weights, channels_);
  const size_t padded_channels = round_up(input.channels, kBytesPerCell);
  const auto is_left = [](int16_t weight) { return weight != 0; };
  while (matrix.terms.empty() || std::ranges::any_of(weights, is_left)) {
    std::vector<int8_t> term(padded_channels * taps * channels_);
    for (size_t from = 0, to = 0; to < term.size(); to += padded_channels) {
      for (int32_t c = 0; c < input.channels; ++c) term[to + c] = take_term(weights[from++]);
    }
    matrix.terms.push_back(Buffer::adopt(std::move(term)));
  }
  return matrix;
}

Array Parameters::stored_weights() const {
  const Array stored = graph_.constant(context_.node->inputs[1]);
  if (const std::optional<BlockWeights> blocks = BlockWeights::of(context_))
    return blocks->in_row_units(stored, scales_);
  return context_.node->op == Op::TRANSPOSE_CONV ? by_phase(stored) : stored;
}

Array Parameters::by_phase(const Array& filter) const {
  const Geometry g = TransposedConvolution::of(context_).geometry;
  const Shape shape = {channels_, window_of_phases(g.height).size, window_of_phases(g.width).size,
                       filter.shape[3]};
  const int32_t rows_per_phase = channels_ / (g.height.stride * g.width.stride);
  const size_t tap_bytes = size_of(filter.type) * shape[3];
  const int64_t zero = is_8bit(filter.type) ? context_.in(1).quantization->zero_point() : 0;
  std::vector<std::byte> bytes(byte_count(filter.type, shape), static_cast<std::byte>(zero));
  std::byte* target = bytes.data();
  for (int32_t row = 0; row < channels_; ++row) {
    const int32_t phase = row / rows_per_phase;
    for (int32_t tap = 0; tap < shape[1] * shape[2]; ++tap, target += tap_bytes) {
      // The further on an input lies, the earlier the part of the filter that reaches the output.
      const int32_t y = phase / g.width.stride + (shape[1] - 1 - tap / shape[2]) * g.height.stride;
      const int32_t x = phase % g.width.stride + (shape[2] - 1 - tap % shape[2]) * g.width.stride;
      if (y >= g.height.size || x >= g.width.size) continue;
      const int64_t source = (int64_t{channel_of(row)} * g.height.size + y) * g.width.size + x;
      copy_bytes(target, filter.data.data() + source * tap_bytes, tap_bytes);
    }
  }
  return {filter.type, shape, Buffer::adopt(std::move(bytes))};
}

int32_t Parameters::channel_of(int32_t row) const {
  if (context_.node->op != Op::TRANSPOSE_CONV) return row;
  const int32_t channels = context_.out().dim(-1);
  const int32_t rows_per_phase = round_up(channels, is_8bit(input().type) ? kBytesPerCell : 1);
  return std::min(row % rows_per_phase, channels - 1);
}

std::vector<double> Parameters::bias() const {
  const TensorId tensor = context_.node->input(slots_.bias);
  if (tensor == kAbsent) return std::vector<double>(channels_);
  std::vector<double> given = graph_.constant(tensor).to_vector<double>();
  if (context_.node->op != Op::TRANSPOSE_CONV) return given;
  std::vector<double> values(channels_);
  for (int32_t row = 0; row < channels_; ++row) values[row] = given[channel_of(row)];
  return values;
}

}  // namespace pare::simd
