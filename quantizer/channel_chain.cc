#include "quantizer/channel_chain.h"

#include "quantizer/layer_pair.h"
#include "training/layer.h"

namespace pare {
namespace {

std::optional<ChannelChain> chain_from(const Subgraph& graph, const NodeRecipes& recipes,
                                       const std::vector<std::vector<NodeId>>& consumers,
                                       NodeId first) {
  ChannelChain chain{.mixer = first};
  while (const auto pair = LayerPair::from(graph, recipes, consumers, chain.mixer)) {
    const PatchLayer maker = PatchLayer::of(graph, graph.nodes[pair->maker]);
    const PatchLayer reader = PatchLayer::of(graph, graph.nodes[pair->reader]);
    const bool keeps_apart = maker.groups() == maker.outputs() && maker.group_channels() == 1;
    if (chain.makers.empty() ? maker.groups() != 1 : !keeps_apart) return {};
    if (reader.geometry.in_channels != maker.outputs()) return {};
    chain.makers.push_back(pair->maker);
    chain.mixer = pair->reader;
    for (const auto& [tensor, offset] : pair->path) chain.tensors.push_back(tensor);
    if (reader.groups() == 1) return chain;
  }
  return {};
}

}  // namespace

std::vector<ChannelChain> ChannelChain::all_in(const Subgraph& graph, const NodeRecipes& recipes) {
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  std::vector<ChannelChain> chains;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (std::optional<ChannelChain> chain = chain_from(graph, recipes, consumers, id))
      chains.push_back(std::move(*chain));
  }
  return chains;
}

}  // namespace pare
