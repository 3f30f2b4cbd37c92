#include "quantizer/weights.h"

#include <cmath>

#include "graph/targets/stock/narrow_weights.h"
#include "quantizer/levels.h"
#include "quantizer/narrow_grids.h"
#include "schema/tflite_generated.h"

namespace pare {
namespace {

// XNNPACK refuses to scale a sum down by more than 2^32.
constexpr double kLeastGain = 0x1p-30;

// Half of the sum's range for the bias and half for the products. Sums of int16 have 48 bits.
double most_bias(DataType type) { return type == DataType::kInt16 ? 0x1p46 : 0x1p30; }

// Values of one row per channel, in the order of the tensor.
template <typename T>
std::vector<T> in_tensor_order(std::vector<T> rows, int64_t channels, int channel_axis) {
  if (channel_axis == 0) return rows;
  const int64_t length = std::ssize(rows) / channels;
  std::vector<T> ordered(rows.size());
  for (int64_t i = 0; i < std::ssize(rows); ++i)
    ordered[i % length * channels + i / length] = rows[i];
  return ordered;
}

double magnitude_sum(std::span<const float> row) {
  double sum = 0;
  for (const float weight : row) sum += std::abs(weight);
  return sum;
}

// A bias that no input can outweigh saturates the output. It does so still when cut down to this.
double useful_bias(const LayerFormat& format, double bias, double weight_sum) {
  // An int16 tensor reaches up to twice as far as its grid.
  const double margin = format.type == DataType::kInt16 ? 4 : 2;
  const double most =
      margin * (format.output.range().peak() + weight_sum * format.input.range().peak());
  return std::clamp(bias, -most, most);
}

float least_scale(const LayerFormat& format, const RealLayer& layer, int64_t channel) {
  if (format.type == DataType::kFloat32) return 0;
  const double sum = magnitude_sum(layer.row(channel));
  const double most = 0.9 * most_bias(format.type);  // with a margin for rounding
  const IntegerRange inputs = range_of(format.type);
  const double input_step = format.input.step_as(format.type);
  // Rounding at most doubles a weight.
  return static_cast<float>(
      std::max({2 * sum * (inputs.max - inputs.min) / most,
                std::abs(useful_bias(format, layer.bias[channel], sum)) / input_step / most,
                kLeastGain * format.output.step_as(format.type) / input_step}));
}

// A grid on which the weights keep the values that they have, if there is one.
std::optional<Grid> exact_grid(const LayerFormat& format, const RealLayer& layer,
                               std::span<const float> weights) {
  const std::optional<Grid>& trained = layer.trained;
  const float most = static_cast<float>(format.steps_on(Grid::symmetric(1)).max);
  if (trained && (format.type == DataType::kUInt8 ||
                  (trained->zero_point == Grid::kMiddle &&
                   Range::of(weights).peak() < (most + 0.5F) * trained->scale)))
    return trained;
  if (!format.keeps_levels) return std::nullopt;
  const std::optional<float> step = common_step(weights, static_cast<int32_t>(most));
  return step ? std::optional(Grid{*step, Grid::kMiddle}) : std::nullopt;
}

Grid grid_for(const LayerFormat& format, const RealLayer& layer, std::span<const float> weights,
              std::span<const float> importance, const Range& limit, float unit = 0) {
  const std::optional<Grid> exact =
      format.block > 0 ? std::nullopt : exact_grid(format, layer, weights);
  if (exact) return *exact;
  if (format.bits == 4) return narrow_grid(weights, importance, format.steps_on({}), unit);
  const Range all = Range::of(weights);
  const Range range{std::clamp(all.min, limit.min, limit.max),
                    std::clamp(all.max, limit.min, limit.max)};
  Grid grid = format.is_centred(weights) ? Grid::symmetric(range.peak()) : Grid::covering(range);
  // Only the bias needs this scale.
  if (range.peak() == 0) grid.scale = format.output.scale / format.input.scale / 256;
  return grid;
}

// Two to a byte, the first in the low half.
Buffer in_half_bytes(const std::vector<uint8_t>& values) {
  std::vector<uint8_t> pairs((values.size() + 1) / 2);
  for (size_t i = 0; i < values.size(); ++i) pairs[i / 2] |= (values[i] & 0xF) << (4 * (i % 2));
  return Buffer::adopt(std::move(pairs));
}

void store_block_scales(const std::vector<float>& scales, int32_t block, Subgraph& graph,
                        TensorId id) {
  const Shape shape = {graph.tensors[id].shape[0], graph.tensors[id].shape[1] / block};
  auto extras = std::make_shared<TensorExtras>();
  extras->details = {
      .scheme = static_cast<uint8_t>(fb::QuantizationDetails::BlockQuantization),
      .scales = graph.add_tensor(Tensor::constant(Array::of(shape, scales).cast(DataType::kFloat16),
                                                  graph.tensors[id].name + "/scales")),
      .block = block};
  graph.tensors[id].quantization = {};
  graph.tensors[id].extras = extras;
}

}  // namespace

MatrixView channel_rows(const Tensor& weights, int channel_axis) {
  const std::span<const float> values = weights.data.as<float>();
  const int64_t channels = weights.shape[channel_axis];
  const int64_t length = std::ssize(values) / channels;
  return channel_axis == 0 ? MatrixView::of(values.data(), channels, length)
                           : MatrixView::of(values.data(), length, channels).transposed();
}

RealLayer RealLayer::read(const Subgraph& graph, const Node& node) {
  const LayerSlots slots = slots_of(node);
  const Tensor& weights = graph.tensors[node.inputs[slots.weights]];
  const std::span<const float> bias = graph.tensors[node.inputs[slots.bias]].data.as<float>();
  require(weights.type == DataType::kFloat32 && !weights.data.empty() &&
              rank_of(weights.shape) > slots.channel_axis &&
              std::ssize(bias) == weights.shape[slots.channel_axis],
          "{} has weights of shape {} and {} biases", graph.describe(node),
          to_string(weights.shape), bias.size());
  return {Matrix::copy_of(channel_rows(weights, slots.channel_axis)),
          {bias.begin(), bias.end()},
          trained_grid(weights)};
}

void RealLayer::write(Subgraph& graph, const Node& node) const {
  const LayerSlots slots = slots_of(node);
  graph.tensors[node.inputs[slots.weights]].data =
      Buffer::adopt(in_tensor_order(weights.values, weights.rows, slots.channel_axis));
  graph.tensors[node.inputs[slots.bias]].data = Buffer::adopt(bias);
}

bool is_pruned(std::span<const float> weights) {
  return std::ranges::count(weights, 0.0F) * 3 >= std::ssize(weights);
}

std::vector<Grid> LayerFormat::weight_grids(const RealLayer& layer, const Range& limit,
                                            const Matrix& importance) const {
  const std::span<const float> all = layer.weights.values;
  const int64_t run = run_in(layer.weights);
  // On one scale, the channels of a clustered layer go on sharing their values.
  const bool has_one_grid = !per_channel || (keeps_levels && bits == 8 && are_clustered(all));
  std::vector<Grid> grids;
  if (has_one_grid) grids.assign(layer.weights.rows, grid_for(*this, layer, all, {}, limit));
  const size_t row_length = layer.weights.columns;
  float unit = 0;
  for (size_t first = 0; !has_one_grid && first < all.size(); first += run) {
    if (block > 0 && first % row_length == 0)
      unit = block_unit(all.subspan(first, row_length), steps_on({}));
    const std::span<const float> counts = importance.values;
    grids.push_back(grid_for(*this, layer, all.subspan(first, run),
                             counts.empty() ? counts : counts.subspan(first, run), limit, unit));
  }
  if (block > 0) return grids;
  for (int64_t channel = 0; channel < layer.weights.rows; ++channel)
    grids[channel].scale = std::max(grids[channel].scale, least_scale(*this, layer, channel));
  const float greatest = std::ranges::max(grids, {}, &Grid::scale).scale;
  for (Grid& grid : grids)
    grid.scale = std::max(grid.scale, per_channel ? least_scale_share * greatest : greatest);
  return grids;
}

IntegerRange LayerFormat::steps_on(const Grid& grid) const {
  if (bits == 4) return {-kMost4BitSteps - (block > 0 ? 1 : 0), kMost4BitSteps};
  // The int8 kernels count on there being no -128.
  return {(type == DataType::kUInt8 ? 0 : 1) - grid.zero_point, Grid::kSteps - grid.zero_point};
}

void LayerFormat::store_weights(const Matrix& weights, const std::vector<Grid>& grids,
                                int channel_axis, Subgraph& graph, TensorId id) const {
  const DataType byte_type = type == DataType::kUInt8 ? type : DataType::kInt8;
  const int64_t run = run_in(weights);
  Quantization quantization{.axis = per_channel && grids.size() > 1 ? channel_axis : 0};
  std::vector<uint8_t> stored(weights.values.size());
  for (int64_t i = 0; i < std::ssize(grids); ++i) {
    const int32_t zero_point = grids[i].as(byte_type).zero_point();
    const float scale = grids[i].scale;
    const IntegerRange steps = steps_on(grids[i]);
    const float* real = &weights.values[i * run];
    std::transform(real, real + run, &stored[i * run], [=](float weight) {
      return static_cast<uint8_t>(zero_point +
                                  static_cast<int32_t>(nearest_step(weight / scale, steps)));
    });
    if (i > 0 && !per_channel) continue;
    quantization.scales.push_back(scale);
    quantization.zero_points.push_back(zero_point);
  }
  stored = in_tensor_order(std::move(stored), weights.rows, channel_axis);
  Tensor& tensor = graph.tensors[id];
  tensor.type = bits == 4 ? DataType::kInt4 : byte_type;
  tensor.data = bits == 4 ? in_half_bytes(stored) : Buffer::adopt(std::move(stored));
  tensor.quantization = quantization;
  if (block > 0) store_block_scales(quantization.scales, block, graph, id);
}

void LayerFormat::store(const RealLayer& layer, const std::vector<Grid>& grids, Subgraph& graph,
                        const Node& node) const {
  const LayerSlots slots = slots_of(node);
  store_weights(layer.weights, grids, slots.channel_axis, graph, node.inputs[slots.weights]);
  Tensor& bias = graph.tensors[node.inputs[slots.bias]];
  bias.shape = {static_cast<int32_t>(layer.bias.size())};
  if (type == DataType::kFloat32) {
    bias.data = Buffer::adopt(layer.bias);
    return;
  }
  bias.type = type == DataType::kInt16 ? DataType::kInt64 : DataType::kInt32;
  bias.quantization = {};
  std::vector<int64_t> sums;
  for (int64_t channel = 0; channel < layer.weights.rows; ++channel) {
    const float sum_scale = input.step_as(type) * grids[channel].scale;
    const double real = useful_bias(*this, layer.bias[channel], magnitude_sum(layer.row(channel)));
    sums.push_back(std::llround(std::clamp(real / sum_scale, -most_bias(type), most_bias(type))));
    if (channel > 0 && !per_channel) continue;
    bias.quantization.scales.push_back(sum_scale);
    bias.quantization.zero_points.push_back(0);
  }
  bias.data = Array::vector(std::move(sums)).cast(bias.type).data;
}

}  // namespace pare
