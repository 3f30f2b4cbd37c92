#include "pruning/selection.h"

#include <algorithm>

#include "runtime/base/text.h"
#include "runtime/ops/constant_value.h"
#include "runtime/ops/multiplies.h"

namespace pare {
namespace {

std::vector<bool> matching(const Subgraph& graph, const std::vector<PrunableLayer>& layers,
                           const std::vector<std::string>& patterns) {
  std::vector<bool> result(layers.size());
  for (const std::string& pattern : patterns) {
    std::vector<std::string> others;
    for (size_t i = 0; i < layers.size(); ++i) {
      if (layers[i].matches(graph, pattern)) {
        result[i] = true;
      } else {
        others.push_back(layers[i].name);
      }
    }
    if (others.size() == layers.size()) {
      fail("no convolution or dense layer matches '{}'.{} `pare inspect` lists the layers", pattern,
           suggest(pattern, others));
    }
  }
  return result;
}

}  // namespace

bool PrunableLayer::matches(const Subgraph& graph, const std::string& pattern) const {
  return matches_pattern(graph.tensors[weights].name, pattern) ||
         std::ranges::any_of(nodes, [&](NodeId id) {
           return matches_pattern(graph.name_of(graph.nodes[id]), pattern);
         });
}

Matrix PrunableLayer::read(const Subgraph& graph) const {
  return layer.weight_matrix(graph.tensors[weights].values());
}

void PrunableLayer::write(Subgraph& graph, const Matrix& values) const {
  graph.tensors[weights].data = layer.weight_array(values).data;
}

std::vector<PrunableLayer> all_layers(const Subgraph& graph) {
  const Constants constants(graph);
  std::vector<PrunableLayer> layers;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (!PatchLayer::is_layer(node) || !constants.contains(node.inputs[1])) continue;
    auto layer = std::ranges::find(layers, node.inputs[1], &PrunableLayer::weights);
    if (layer == layers.end())
      layer = layers.insert(layer,
                            {graph.name_of(node), node.inputs[1], {}, PatchLayer::of(graph, node)});
    layer->nodes.push_back(id);
    layer->multiplies += multiplies_of(graph, node);
  }
  return layers;
}

std::vector<PrunableLayer> select_layers(const Subgraph& graph, const LayerChoice& choice) {
  const std::vector<PrunableLayer> layers = all_layers(graph);
  require(!layers.empty(),
          "its main graph has no convolution or dense layer with constant weights, so there is "
          "nothing to prune");
  const std::vector<bool> is_wanted = matching(graph, layers, choice.wanted);
  const std::vector<bool> is_skipped = matching(graph, layers, choice.skipped);
  std::vector<PrunableLayer> selected;
  for (size_t i = 0; i < layers.size(); ++i) {
    const PrunableLayer& layer = layers[i];
    const bool is_usual =
        choice.usual.empty()
            ? i > 0 && i + 1 < layers.size() && layer.layer.op != Op::DEPTHWISE_CONV_2D
            : std::ranges::count(choice.usual, layer.weights) > 0;
    if (is_skipped[i] || !(is_wanted[i] || (choice.with_usual && is_usual))) continue;
    const Tensor& weights = graph.tensors[layer.weights];
    require(weights.type == DataType::kFloat32 && weights.is_constant(),
            "the weights of '{}' are quantized. Prune the float model first and quantize the "
            "result, which keeps the zeros: `pare prune`, then `pare quantize`",
            layer.name);
    selected.push_back(layer);
  }
  require(!selected.empty(),
          "none of its {} layers is left to prune; by default the first, the last and the "
          "depthwise ones stay dense. Choose layers with --layers, or all with --layers '*'",
          layers.size());
  return selected;
}

}  // namespace pare
