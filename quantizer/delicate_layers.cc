#include "quantizer/delicate_layers.h"

#include <algorithm>
#include <cmath>

#include "quantizer/rules.h"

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

void mark_layers_before_logarithms(const Subgraph& graph, std::map<NodeId, const char*>& layers) {
  std::vector<bool> is_magnified(graph.tensors.size());
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    const Node& node = graph.nodes[id];
    const bool passes_back =
        node.outputs.size() == 1 && is_magnified[node.outputs[0]] && keeps_small_values(node);
    if (node.op != Op::LOG && !passes_back) continue;
    for (const TensorId input : node.inputs) {
      if (input != kAbsent) is_magnified[input] = true;
    }
    if (quantized_slots(node) || node.op == Op::BATCH_MATMUL)
      layers[id] = "a logarithm magnifies the errors in its small results";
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

// Deeper in a network, small weights belong to channels that matter little.
void mark_layers_on_raw_inputs(const Subgraph& graph, std::map<NodeId, const char*>& layers) {
  std::vector<bool> is_raw(graph.tensors.size());
  for (const TensorId id : graph.inputs) is_raw[id] = is_float(graph.tensors[id].type);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (std::ranges::none_of(node.inputs, [&](TensorId x) { return x != kAbsent && is_raw[x]; }))
      continue;
    const std::optional<LayerSlots> slots = quantized_slots(node);
    if (!slots) {
      for (const TensorId output : node.outputs)
        is_raw[output] = is_float(graph.tensors[output].type);
    } else if (has_inputs_in_unlike_units(graph.tensors[node.inputs[slots->weights]])) {
      layers[id] = "its inputs are in unlike units, and the small ones would be rounded away";
    }
  }
}

}  // namespace

std::map<NodeId, const char*> find_delicate_layers(const Subgraph& graph) {
  std::map<NodeId, const char*> layers;
  mark_layers_before_logarithms(graph, layers);
  mark_layers_on_raw_inputs(graph, layers);
  return layers;
}

}  // namespace pare
