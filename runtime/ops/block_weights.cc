#include "runtime/ops/block_weights.h"

#include <algorithm>
#include <cmath>

#include "schema/tflite_generated.h"

namespace pare {
namespace {

// A file that leaves the field out says tensor 0.
bool has_zero_points(const Subgraph& graph, TensorId id) {
  return id > 0 && std::ranges::any_of(graph.tensors[id].data.as<uint8_t>(), std::identity());
}

std::optional<float> unit_of(std::span<const float> scales) {
  const auto [least, most] = std::ranges::minmax(scales);
  if (!(least > 0) || !std::isfinite(most)) return std::nullopt;
  for (int32_t multiple = BlockWeights::kMostMultiple; multiple > 0; --multiple) {
    const float unit = most / static_cast<float>(multiple);
    const auto is_multiple = [&](float scale) { return std::rint(scale / unit) * unit == scale; };
    if (std::ranges::all_of(scales, is_multiple)) return unit;
  }
  return std::nullopt;
}

}  // namespace

std::optional<BlockWeights> BlockWeights::of(const Subgraph& graph, TensorId id) {
  constexpr auto kScheme = static_cast<uint8_t>(fb::QuantizationDetails::BlockQuantization);
  const Tensor& weights = graph.tensors[id];
  if (!weights.extras || weights.extras->details.scheme != kScheme) return std::nullopt;
  const TensorExtras::QuantizationDetails& details = weights.extras->details;
  require(weights.is_constant() && weights.type == DataType::kInt4 && weights.shape.size() == 2,
          "weights in blocks must be a constant int4 matrix");
  require(details.block > 0 && weights.shape[1] % details.block == 0,
          "rows of {} weights do not divide into blocks of {}", weights.shape[1], details.block);
  require(details.axes.empty() || details.axes == std::vector{1, details.block},
          "a block of weights must lie within one row");
  require(!has_zero_points(graph, details.zero_points),
          "blocks of weights cannot have zero points");
  require(details.scales != kAbsent, "its blocks of weights have no scales");
  const Array scales = graph.tensors[details.scales].values();
  require((scales.type == DataType::kFloat16 || scales.type == DataType::kFloat32) &&
              scales.size() == element_count(weights.shape) / details.block,
          "each block of weights needs one float16 or float32 scale");
  return BlockWeights{details.block, scales};
}

std::optional<BlockWeights> BlockWeights::of(const OpContext& context) {
  const Node& node = *context.node;
  const bool takes_blocks = node.op == Op::FULLY_CONNECTED || node.op == Op::EMBEDDING_LOOKUP;
  if (!takes_blocks || !context.graph || node.input(1) == kAbsent) return std::nullopt;
  return of(*context.graph, node.inputs[1]);
}

void BlockWeights::dequantize(const int8_t* stored, int64_t first, int64_t count,
                              float* real) const {
  for (int64_t start = first; start < first + count; start += block) {
    const float scale = scales.type == DataType::kFloat16
                            ? half_to_float(scales.data.as<uint16_t>()[start / block])
                            : scales.data.as<float>()[start / block];
    real = std::transform(stored + start, stored + start + block, real,
                          [=](int8_t weight) { return scale * static_cast<float>(weight); });
  }
}

std::optional<std::vector<float>> BlockWeights::row_units(int32_t rows) const {
  const std::vector<float> all = scales.to_vector<float>();
  const size_t per_row = all.size() / rows;
  std::vector<float> units;
  for (size_t first = 0; first < all.size(); first += per_row) {
    const std::optional<float> unit = unit_of(std::span(all).subspan(first, per_row));
    if (!unit) return std::nullopt;
    units.push_back(*unit);
  }
  return units;
}

Array BlockWeights::in_row_units(const Array& stored, const std::vector<float>& units) const {
  const std::vector<float> all = scales.to_vector<float>();
  const size_t per_row = all.size() / units.size();
  const int8_t* narrow = stored.as<int8_t>().data();
  std::vector<int8_t> wide(stored.size());
  for (size_t i = 0; i < all.size(); ++i) {
    const auto multiple = static_cast<int32_t>(std::rint(all[i] / units[i / per_row]));
    std::transform(narrow + i * block, narrow + (i + 1) * block, &wide[i * block],
                   [=](int8_t weight) { return static_cast<int8_t>(weight * multiple); });
  }
  return Array::of(stored.shape, std::move(wide));
}

bool has_weights_in_blocks(const Model& model) {
  for (const Subgraph& graph : model.subgraphs) {
    for (const Tensor& tensor : graph.tensors) {
      if (tensor.extras && tensor.extras->details.block > 0) return true;
    }
  }
  return false;
}

}  // namespace pare
