#include "quantizer/float_search.h"

#include <algorithm>

namespace pare {

std::vector<FloatChoice> rank_by_effect(const Subgraph& graph, const NodeTypes& nodes,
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
    if (nodes.is_quantized(id)) ranked.push_back({id, graph.name_of(graph.nodes[id])});
  }
  std::ranges::stable_sort(ranked, std::greater(),
                           [&](const FloatChoice& choice) { return effects[choice.node]; });
  return ranked;
}

std::optional<size_t> search_fewest(size_t most, const std::function<bool(size_t)>& passes) {
  if (most == 0) return std::nullopt;
  size_t failing = 0;
  size_t passing = 1;
  while (!passes(passing)) {
    if (passing == most) return std::nullopt;
    failing = passing;
    passing = std::min(2 * passing, most);
  }
  while (passing > failing + 1) {
    const size_t middle = (failing + passing) / 2;
    if (passes(middle)) {
      passing = middle;
    } else {
      failing = middle;
    }
  }
  return passing;
}

}  // namespace pare
