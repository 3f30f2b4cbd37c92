#include "quantizer/constant_grids.h"

#include <cmath>

#include "quantizer/weights.h"

namespace pare {
namespace {

// A smaller constant is not worth a layer's per-channel scales.
constexpr int64_t kFewestSharedValues = 1024;

bool is_weights_of(const Node& node, TensorId id) {
  const std::optional<LayerSlots> slots = quantized_slots(node);
  return slots && node.inputs[slots->weights] == id;
}

// Whether the node can read a constant on a grid that others chose.
bool adapts_to_constant(const Subgraph& graph, const Node& node) {
  const OpRule& rule = *find_rule(node.op);
  if (rule.grid == GridRule::kMoves) return float_tensors(graph, node.inputs).size() == 1;
  return rule.grid == GridRule::kFree && rule.scales != ScaleRule::kCompares;
}

// In steps of `scale`.
float threshold_for(float value, float scale, Op comparison, size_t side) {
  const float steps = value / scale;
  // The other operand may be exactly equal, and has then been rounded to the nearest. That is
  // likely only for whole numbers, and must not be confused with being zero.
  const bool is_whole = value == std::round(value) && std::round(steps) != 0;
  if (is_whole || comparison == Op::EQUAL || comparison == Op::NOT_EQUAL) return std::round(steps);
  // For a whole x, x > t where x > floor(t), and x >= t where x >= ceil(t).
  const bool rounds_down = comparison == Op::GREATER || comparison == Op::LESS_EQUAL;
  return rounds_down == (side == 1) ? std::floor(steps) : std::ceil(steps);
}

}  // namespace

Range finite_range(const Tensor& constant) {
  Range range;
  for (const float value : constant.data.as<float>()) {
    if (std::isfinite(value)) range.include(value);
  }
  return range;
}

std::map<TensorId, Grid> grids_of_shared_constants(const Subgraph& graph,
                                                   const NodeRecipes& recipes, bool sparse) {
  std::map<TensorId, Grid> grids;
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const Tensor& tensor = graph.tensors[id];
    if (!tensor.is_constant() || tensor.type != DataType::kFloat32 ||
        element_count(tensor.shape) < kFewestSharedValues)
      continue;
    std::optional<NodeId> layer;
    int others = 0;
    bool must_be_centred = false;
    for (const NodeId reader : consumers[id]) {
      if (!recipes.is_quantized(reader)) continue;
      const Node& node = graph.nodes[reader];
      if (is_weights_of(node, id)) layer = reader;
      others += adapts_to_constant(graph, node);
      must_be_centred = must_be_centred || node.op == Op::BATCH_MATMUL;
    }
    if (layer && others > 0) {
      const LayerFormat format{
          .type = recipes.type_of(*layer), .per_channel = false, .sparse = sparse};
      grids[id] = format.weight_grids(RealLayer::read(graph, graph.nodes[*layer]))[0];
    } else if (others > 1) {
      const Range range = finite_range(tensor);
      grids[id] = must_be_centred ? Grid::symmetric(range.peak()) : Grid::covering(range);
    }
  }
  return grids;
}

Thresholds Thresholds::of(const Tensor& constant, Op comparison, size_t side, const Grid& other) {
  // Far enough to stay beyond even if the thresholds need a coarser grid of their own.
  constexpr int32_t kStepsBeyond = 2;
  const auto lowest = static_cast<float>(-other.zero_point - kStepsBeyond);
  const auto highest = static_cast<float>(Grid::kSteps - other.zero_point + kStepsBeyond);
  std::vector<float> values = constant.values().to_vector<float>();
  Range steps{0, 0};
  for (float& value : values) {
    const float step =
        std::clamp(threshold_for(value, other.scale, comparison, side), lowest, highest);
    steps.include(step);
    value = step * other.scale;
  }
  const Grid grid = steps.width() <= Grid::kSteps
                        ? Grid{other.scale, static_cast<int32_t>(-steps.min)}
                        : Grid::covering({steps.min * other.scale, steps.max * other.scale});
  return {Array::of(constant.shape, std::move(values)), grid};
}

}  // namespace pare
