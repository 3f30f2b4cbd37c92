#include "quantizer/weights.h"

#include <cmath>

namespace pare {
namespace {

// Half of int32 for the bias and half for the products, less a margin for rounding.
constexpr double kMostSum = 0.9 * (1 << 30);
// XNNPACK refuses to scale a sum down by more than 2^32.
constexpr double kLeastGain = 0x1p-30;

std::optional<Grid> trained_grid(const Tensor& weights) {
  const Quantization& recorded = weights.quantization;
  if (recorded.min.size() != 1 || recorded.max.size() != 1) return std::nullopt;
  const float width = recorded.max[0] - recorded.min[0];
  if (!std::isnormal(width) || recorded.min[0] > 0 || recorded.max[0] < 0) return std::nullopt;
  for (const int32_t steps : {Grid::kSteps - 1, Grid::kSteps}) {
    const float scale = width / static_cast<float>(steps);
    const Grid grid{scale,
                    Grid::kSteps - static_cast<int32_t>(std::lround(recorded.max[0] / scale))};
    const auto is_on_grid = [&](float weight) {
      const float stored = weight / scale + static_cast<float>(grid.zero_point);
      return std::abs(stored - std::clamp<float>(std::round(stored), 0, Grid::kSteps)) < 0.01F;
    };
    if (std::ranges::all_of(weights.data.as<float>(), is_on_grid)) return grid;
  }
  return std::nullopt;
}

// Values of one row per channel, in the order of a tensor of that shape.
Array in_tensor_order(const Matrix& rows, const Shape& shape, const LayerSlots& slots) {
  return Array::of(shape, slots.channel_axis == 0
                              ? rows.values
                              : Matrix::copy_of(rows.view().transposed()).values);
}

double magnitude_sum(std::span<const float> row) {
  double sum = 0;
  for (const float weight : row) sum += std::abs(weight);
  return sum;
}

// A bias that no input can outweigh saturates the output. It does so still when cut down to this.
double useful_bias(const LayerFormat& format, double bias, double weight_sum) {
  const double most = 2 * (format.output.range().peak() + weight_sum * format.input.range().peak());
  return std::clamp(bias, -most, most);
}

float least_scale(const LayerFormat& format, std::span<const float> row, float bias) {
  const double sum = magnitude_sum(row);
  // Rounding at most doubles a weight.
  return static_cast<float>(
      std::max({2 * sum * Grid::kSteps / kMostSum,
                std::abs(useful_bias(format, bias, sum)) / format.input.scale / kMostSum,
                kLeastGain * format.output.scale / format.input.scale}));
}

}  // namespace

RealLayer RealLayer::read(const Subgraph& graph, const Node& node) {
  const LayerSlots slots = slots_of(node);
  const Tensor& weights = graph.tensors[node.inputs[slots.weights]];
  const std::span<const float> values = weights.data.as<float>();
  const std::span<const float> bias = graph.tensors[node.inputs[slots.bias]].data.as<float>();
  require(weights.type == DataType::kFloat32 && !values.empty() &&
              rank_of(weights.shape) > slots.channel_axis &&
              std::ssize(bias) == weights.shape[slots.channel_axis],
          "{} has weights of shape {} and {} biases", graph.describe(node),
          to_string(weights.shape), bias.size());
  const int64_t channels = std::ssize(bias);
  const int64_t fan_in = std::ssize(values) / channels;
  return {Matrix::copy_of(slots.channel_axis == 0
                              ? MatrixView::of(values.data(), channels, fan_in)
                              : MatrixView::of(values.data(), fan_in, channels).transposed()),
          {bias.begin(), bias.end()},
          trained_grid(weights)};
}

void RealLayer::write(Subgraph& graph, const Node& node) const {
  const LayerSlots slots = slots_of(node);
  Tensor& tensor = graph.tensors[node.inputs[slots.weights]];
  tensor.data = in_tensor_order(weights, tensor.shape, slots).data;
  graph.tensors[node.inputs[slots.bias]].data = Buffer::adopt(bias);
}

bool is_pruned(std::span<const float> weights) {
  return std::ranges::count(weights, 0.0F) * 3 >= std::ssize(weights);
}

bool has_adjustable_weights(const Subgraph& graph, const Node& node,
                            const std::vector<std::vector<NodeId>>& consumers) {
  const TensorId weights = node.inputs[slots_of(node).weights];
  return consumers[weights].size() == 1 && graph.tensors[weights].shared_number == 0 &&
         !trained_grid(graph.tensors[weights]);
}

std::vector<Grid> LayerFormat::weight_grids(const RealLayer& layer, const Range& limit) const {
  const auto grid_for = [&](std::span<const float> weights, float least) {
    const Range all = Range::of(weights);
    const Range range{std::clamp(all.min, limit.min, limit.max),
                      std::clamp(all.max, limit.min, limit.max)};
    Grid grid = is_centred(weights) ? Grid::symmetric(range.peak()) : Grid::covering(range);
    if (layer.trained &&
        (type == DataType::kUInt8 || (layer.trained->zero_point == Grid::kMiddle &&
                                      range.peak() < 127.5F * layer.trained->scale))) {
      grid = *layer.trained;
    } else if (range.peak() == 0) {
      grid.scale = output.scale / input.scale / 256;  // only the bias needs this scale
    }
    grid.scale = std::max(grid.scale, least);
    return grid;
  };
  std::vector<Grid> grids;
  float least_of_all = 0;
  for (int64_t channel = 0; channel < layer.weights.rows; ++channel) {
    const float least = least_scale(*this, layer.row(channel), layer.bias[channel]);
    least_of_all = std::max(least_of_all, least);
    if (per_channel) grids.push_back(grid_for(layer.row(channel), least));
  }
  if (!per_channel) grids.assign(layer.weights.rows, grid_for(layer.weights.values, least_of_all));
  const float greatest = std::ranges::max(grids, {}, &Grid::scale).scale;
  for (Grid& grid : grids) grid.scale = std::max(grid.scale, least_scale_share * greatest);
  return grids;
}

IntegerRange LayerFormat::steps_on(const Grid& grid) const {
  // The int8 kernels count on there being no -128.
  return {(type == DataType::kInt8 ? 1 : 0) - grid.zero_point, Grid::kSteps - grid.zero_point};
}

void LayerFormat::store(const RealLayer& layer, const std::vector<Grid>& grids, Subgraph& graph,
                        const Node& node) const {
  const LayerSlots slots = slots_of(node);
  Tensor& weights = graph.tensors[node.inputs[slots.weights]];
  Tensor& bias = graph.tensors[node.inputs[slots.bias]];
  weights.type = type;
  weights.quantization = {.axis = per_channel && grids.size() > 1 ? slots.channel_axis : 0};
  bias.type = DataType::kInt32;
  bias.quantization = {};
  Matrix stored = layer.weights;
  std::vector<int32_t> sums;
  for (int64_t channel = 0; channel < stored.rows; ++channel) {
    const Grid& grid = grids[channel];
    const int32_t zero_point = grid.as(type).zero_point();
    const IntegerRange steps = steps_on(grid);
    for (float& value : std::span(stored.row(channel), stored.columns))
      value = static_cast<float>(zero_point + quantize_value(value, grid.scale, 0, steps));
    const float sum_scale = input.scale * grid.scale;
    const double real = useful_bias(*this, layer.bias[channel], magnitude_sum(layer.row(channel)));
    sums.push_back(
        static_cast<int32_t>(std::lround(std::clamp(real / sum_scale, -0x1p30, 0x1p30))));
    if (channel > 0 && !per_channel) continue;
    weights.quantization.scales.push_back(grid.scale);
    weights.quantization.zero_points.push_back(zero_point);
    bias.quantization.scales.push_back(sum_scale);
    bias.quantization.zero_points.push_back(0);
  }
  weights.data = in_tensor_order(stored, weights.shape, slots).cast(type).data;
  bias.shape = {static_cast<int32_t>(sums.size())};
  bias.data = Buffer::adopt(std::move(sums));
}

}  // namespace pare
