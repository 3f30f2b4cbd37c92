#include "quantizer/delicate_layers.h"

#include <algorithm>
#include <cmath>

#include "graph/bodies.h"
#include "quantizer/rules.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

// Whether values near zero stay near zero, as they do from a spectrum to its mel bands.
bool keeps_small_values(const Node& node) {
  constexpr std::array kOps = {Op::ADD,       Op::MUL,           Op::MAXIMUM,     Op::SQUARE,
                               Op::ABS,       Op::SQRT,          Op::SUM,         Op::RESHAPE,
                               Op::TRANSPOSE, Op::EXPAND_DIMS,   Op::SQUEEZE,     Op::CONCATENATION,
                               Op::SLICE,     Op::STRIDED_SLICE, Op::BATCH_MATMUL};
  if (quantized_slots(node)) return node.activation() == Activation::NONE;
  return std::ranges::count(kOps, node.op) > 0;
}

// As in a log-sum-exp, where the largest term is 1, and the sum is never near zero.
bool is_sum_of_exponentials(const Subgraph& graph, const std::vector<NodeId>& producers,
                            TensorId id) {
  const auto sums = [](const Node& node) { return node.op == Op::SUM || only_moves(node.op); };
  const TensorId terms = trace_back(graph, producers, id, sums);
  return producers[terms] != kAbsent && graph.nodes[producers[terms]].op == Op::EXP;
}

void mark_layers_before_logarithms(const Subgraph& graph, DelicateLayers& layers) {
  const std::vector<bool> is_magnified = find_magnified_tensors(graph);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    const bool multiplies = quantized_slots(node) || node.op == Op::BATCH_MATMUL;
    if (multiplies && is_magnified[node.outputs[0]] && keeps_small_values(node))
      layers[id] = kMagnified;
  }
}

// A layer's weights make up for the units of its inputs, so they show those units.
bool has_inputs_in_unlike_units(const Tensor& weights) {
  // An input this much smaller than the largest has under ten steps of their grid.
  constexpr float kMostRatio = 16;
  // More inputs are likely pixels, of which some have small weights because they matter little.
  constexpr size_t kMostReadings = 256;
  if (!weights.is_constant() || weights.type != DataType::kFloat32 || weights.shape.empty())
    return false;
  const std::span<const float> values = weights.data.as<float>();
  std::vector<float> peaks(weights.shape.back());
  for (size_t i = 0; i < values.size(); ++i)
    peaks[i % peaks.size()] = std::max(peaks[i % peaks.size()], std::abs(values[i]));
  std::erase(peaks, 0.0F);  // pruned
  if (peaks.empty()) return false;
  std::ranges::sort(peaks);
  const float small = peaks.size() <= kMostReadings ? peaks.front() : peaks[peaks.size() / 2];
  return peaks.back() > kMostRatio * small;
}

// For each tensor of each subgraph, whether it comes from the model's inputs through no layer.
std::vector<std::vector<bool>> find_raw_tensors(const Model& model) {
  std::vector<std::vector<bool>> raw;
  for (const Subgraph& graph : model.subgraphs) raw.emplace_back(graph.tensors.size());
  for (const TensorId id : model.main().inputs)
    raw[0][id] = is_float(model.main().tensors[id].type);
  for (const NodePlace& place : nodes_with_bodies(model)) {
    const Subgraph& graph = model.subgraphs[place.graph];
    const Node& node = graph.nodes[place.node];
    const auto is_raw = [&](TensorId id) { return id != kAbsent && raw[place.graph][id]; };
    for (const int32_t body : bodies_of(node)) {
      const std::vector<TensorId>& inputs = model.subgraphs[body].inputs;
      for (size_t i = 1; i <= std::min(inputs.size(), node.inputs.size()); ++i)
        raw[body][inputs[inputs.size() - i]] = is_raw(node.inputs[node.inputs.size() - i]);
    }
    if (quantized_slots(node) || std::ranges::none_of(node.inputs, is_raw)) continue;
    for (const TensorId output : node.outputs)
      raw[place.graph][output] = is_float(graph.tensors[output].type);
  }
  return raw;
}

// Deeper in a network, small weights belong to channels that matter little.
void mark_layers_on_raw_inputs(const Subgraph& graph, const std::vector<bool>& is_raw,
                               DelicateLayers& layers) {
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    const std::optional<LayerSlots> slots = quantized_slots(node);
    if (slots &&
        std::ranges::any_of(node.inputs, [&](TensorId x) { return x != kAbsent && is_raw[x]; }) &&
        has_inputs_in_unlike_units(graph.tensors[node.inputs[slots->weights]]))
      layers[id] = "its inputs are in unlike units, and the small ones would be rounded away";
  }
}

}  // namespace

std::vector<bool> find_magnified_tensors(const Subgraph& graph) {
  const std::vector<NodeId> producers = graph.producers();
  std::vector<bool> is_magnified(graph.tensors.size());
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    const Node& node = graph.nodes[id];
    const bool passes_back =
        node.outputs.size() == 1 && is_magnified[node.outputs[0]] && keeps_small_values(node);
    const bool magnifies =
        node.op == Op::LOG && !is_sum_of_exponentials(graph, producers, node.inputs[0]);
    if (!magnifies && !passes_back) continue;
    for (const TensorId input : node.inputs) {
      if (input != kAbsent) is_magnified[input] = true;
    }
  }
  return is_magnified;
}

std::vector<DelicateLayers> find_delicate_layers(const Model& model) {
  const std::vector<std::vector<bool>> raw = find_raw_tensors(model);
  std::vector<DelicateLayers> layers(raw.size());
  for (size_t i = 0; i < layers.size(); ++i) {
    mark_layers_before_logarithms(model.subgraphs[i], layers[i]);
    mark_layers_on_raw_inputs(model.subgraphs[i], raw[i], layers[i]);
  }
  return layers;
}

}  // namespace pare
