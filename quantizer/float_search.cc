#include "quantizer/float_search.h"

#include <algorithm>

namespace pare {

std::vector<FloatChoice> rank_by_effect(const Subgraph& graph, const NodeRecipes& recipes,
                                        const std::vector<LayerError>& measured) {
  std::vector<std::optional<double>> effects(graph.nodes.size());
  for (const LayerError& layer : measured) effects[layer.node] = layer.effect;
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    if (effects[id]) continue;
    effects[id] = 0;
    for (const TensorId output : graph.nodes[id].outputs) {
      for (const NodeId reader : consumers[output])
        effects[id] = std::max(effects[id], effects[reader]);
    }
  }
  std::vector<FloatChoice> ranked;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (recipes.is_quantized(id)) ranked.push_back({id, graph.name_of(graph.nodes[id])});
  }
  std::ranges::stable_sort(ranked, std::greater(),
                           [&](const FloatChoice& choice) { return effects[choice.node]; });
  return ranked;
}

}  // namespace pare
