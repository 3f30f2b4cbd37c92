#include "quantizer/fine_tuning.h"

#include <map>

namespace pare {
namespace {

struct TunedLayer {
  NodeId node;
  LayerFormat format;
  std::vector<Grid> grids;

  void round(std::span<float> weights, int channel_axis) const {
    const size_t run = channel_axis == 0 ? weights.size() / grids.size() : 1;
    for (size_t i = 0; i < weights.size(); ++i)
      weights[i] = format.rounded(weights[i], grids[i / run % grids.size()]);
  }
};

// Gives the student's node the quantized weights, each drawn a little towards its float value, so
// that only pruned weights are exactly zero.
std::vector<Grid> start_from_quantized(Subgraph& student, const Node& node,
                                       const Subgraph& quantized, const Node& twin) {
  const LayerSlots slots = slots_of(node);
  const RealLayer original = RealLayer::read(student, node);
  for (const size_t slot : {slots.weights, slots.bias}) {
    const Tensor& stored = quantized.tensors[twin.inputs[slot]];
    student.tensors[node.inputs[slot]].data = dequantize(stored.values(), stored.quantization).data;
  }
  RealLayer start = RealLayer::read(student, node);
  const Tensor& weights = quantized.tensors[twin.inputs[slots.weights]];
  std::vector<Grid> grids;
  for (int64_t channel = 0; channel < start.weights.rows; ++channel) {
    const Grid grid{weights.quantization.scale(channel),
                    weights.quantization.zero_point(channel) - range_of(weights.type).min};
    for (int64_t i = 0; i < start.weights.columns; ++i) {
      float& weight = start.row(channel)[i];
      weight += std::clamp(original.row(channel)[i] - weight, -grid.scale / 8, grid.scale / 8);
    }
    grids.push_back(grid);
  }
  start.write(student, node);
  return grids;
}

// A softmax is left bare, so that the trainer finds the logits.
void round_activations(Subgraph& graph, const Plan& plan) {
  const std::vector<Node> nodes = std::exchange(graph.nodes, {});
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    graph.nodes.push_back(nodes[id]);
    if (!plan.recipes.is_quantized(id) || nodes[id].op == Op::SOFTMAX ||
        find_rule(nodes[id].op)->shares_grid())
      continue;
    const TensorId output = nodes[id].outputs[0];
    const std::optional<Grid>& grid = plan.grids[output];
    if (!grid) continue;
    const TensorId unrounded = graph.add_tensor(graph.tensors[output]);
    graph.nodes.back().outputs[0] = unrounded;
    graph.nodes.push_back({Op::FAKE_QUANT,
                           {unrounded},
                           {output},
                           Options::make(fb::CreateFakeQuantOptions, grid->range().min,
                                         grid->range().max, 8, false)});
  }
}

}  // namespace

Emitted fine_tune(const Candidate& candidate, const Model& teacher, const Samples& samples,
                  const TrainingOptions& options, std::vector<TrainingPoint>& curve) {
  const Subgraph& source = candidate.source.main();
  Emitted tuned = candidate.emitted;
  Subgraph& quantized = tuned.model.main();
  Model student = candidate.source;
  std::vector<TunedLayer> layers;
  std::map<TensorId, size_t> by_weights;
  for (NodeId id = 0; id < std::ssize(source.nodes); ++id) {
    const Node& node = source.nodes[id];
    if (!candidate.plan.recipes.is_quantized(id) || !quantized_slots(node)) continue;
    by_weights[node.inputs[1]] = layers.size();
    layers.push_back(
        {id, format_of(source, id, candidate.plan),
         start_from_quantized(student.main(), node, quantized, quantized.nodes[tuned.nodes[id]])});
  }
  round_activations(student.main(), candidate.plan);

  const auto round_weights = [&](TensorId id, std::span<float> weights) {
    if (!by_weights.contains(id)) return;
    const TunedLayer& layer = layers[by_weights.at(id)];
    layer.round(weights, slots_of(source.nodes[layer.node]).channel_axis);
  };
  curve = train(student, teacher, samples, options,
                {.map_weights = round_weights, .identity = "quantize"})
              .curve;

  // Layers that stay in float have been trained too, and kept their tensors' ids.
  for (TensorId id = 0; id < std::ssize(source.tensors); ++id) {
    if (quantized.tensors[id].is_constant() && quantized.tensors[id].type == DataType::kFloat32)
      quantized.tensors[id].data = student.main().tensors[id].data;
  }
  for (const TunedLayer& layer : layers) {
    layer.format.store(RealLayer::read(student.main(), source.nodes[layer.node]), layer.grids,
                       quantized, quantized.nodes[tuned.nodes[layer.node]]);
  }
  return tuned;
}

}  // namespace pare
