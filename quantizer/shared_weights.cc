#include "quantizer/shared_weights.h"

#include "quantizer/emission.h"

namespace pare {
namespace {

void add_shares(const Subgraph& graph, const Plan& plan, const std::vector<NodeId>& layers,
                std::map<NodeId, float>& shares) {
  std::vector<Grid> first;
  std::vector<float> greatest_scales;
  // The greatest of the scales that the layers do not agree on.
  float common_scale = 0;
  for (const NodeId id : layers) {
    const RealLayer layer = RealLayer::read(graph, graph.nodes[id]);
    const std::vector<Grid> grids = format_of(graph, id, plan).weight_grids(layer);
    if (first.empty()) first = grids;
    if (grids.size() != first.size()) return;  // their channels lie along different axes
    greatest_scales.push_back(std::ranges::max(grids, {}, &Grid::scale).scale);
    for (int64_t row = 0; row < std::ssize(grids); ++row) {
      // Zeros are stored alike on any scale.
      if (grids[row] == first[row] || Range::of(layer.row(row)).peak() == 0) continue;
      common_scale = std::max({common_scale, grids[row].scale, first[row].scale});
    }
  }
  for (size_t i = 0; i < layers.size() && common_scale > 0; ++i)
    shares[layers[i]] = common_scale / greatest_scales[i];
}

}  // namespace

std::map<NodeId, float> shares_for_equal_weights(const Subgraph& graph, const Plan& plan) {
  std::map<TensorId, std::vector<NodeId>> readers;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const std::optional<LayerSlots> slots = quantized_slots(graph.nodes[id]);
    if (slots && plan.recipes.is_quantized(id))
      readers[graph.nodes[id].inputs[slots->weights]].push_back(id);
  }
  std::map<NodeId, float> shares;
  for (const auto& [weights, layers] : readers) {
    if (layers.size() > 1) add_shares(graph, plan, layers, shares);
  }
  return shares;
}

}  // namespace pare
