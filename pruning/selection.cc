#include "pruning/selection.h"

#include <algorithm>
#include <cmath>

#include "graph/bodies.h"
#include "runtime/base/text.h"
#include "runtime/ops/constant_value.h"
#include "runtime/ops/multiplies.h"

namespace pare {
namespace {

std::vector<bool> matching(const std::vector<PrunableLayer>& layers,
                           const std::vector<std::string>& patterns) {
  std::vector<bool> result(layers.size());
  for (const std::string& pattern : patterns) {
    std::vector<std::string> others;
    for (size_t i = 0; i < layers.size(); ++i) {
      if (layers[i].matches(pattern)) {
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

bool PrunableLayer::matches(const std::string& pattern) const {
  return std::ranges::any_of(names,
                             [&](const std::string& one) { return matches_pattern(one, pattern); });
}

// Dead channels give zeros. So do weights that were once stored in 8 bits, but no more than they
// have of the smallest step to either side. Each output may have a step of its own.
bool PrunableLayer::is_pruned(const Model& model) const {
  const Matrix values = read(model);
  std::vector<float> steps(values.rows, INFINITY);
  std::vector<bool> is_read(values.columns);
  for (int64_t i = 0; i < values.rows; ++i) {
    for (int64_t j = 0; j < values.columns; ++j) {
      if (values.row(i)[j] == 0) continue;
      steps[i] = std::min(steps[i], std::abs(values.row(i)[j]));
      is_read[j] = true;
    }
  }
  int64_t zeros = 0;
  int64_t beside_zero = 0;
  for (int64_t i = 0; i < values.rows; ++i) {
    if (std::isinf(steps[i])) continue;
    for (int64_t j = 0; j < values.columns; ++j) {
      zeros += values.row(i)[j] == 0 && is_read[j] ? 1 : 0;
      beside_zero += std::round(std::abs(values.row(i)[j]) / steps[i]) == 1 ? 1 : 0;
    }
  }
  return zeros > beside_zero;
}

Matrix PrunableLayer::read(const Model& model) const {
  return layer.weight_matrix(tensor(model).values());
}

void PrunableLayer::write(Model& model, const Matrix& values) const {
  Tensor& own = model.subgraphs[graph].tensors[weights];
  own.data = layer.weight_array(values).data;
  if (own.shared_number == 0) return;
  for (Subgraph& other : model.subgraphs) {
    for (Tensor& copy : other.tensors) {
      if (copy.shared_number == own.shared_number) copy.data = own.data;
    }
  }
}

std::vector<PrunableLayer> all_layers(const Model& model) {
  const std::vector<Constants> constants(model.subgraphs.begin(), model.subgraphs.end());
  std::vector<PrunableLayer> layers;
  for (const NodePlace& place : nodes_with_bodies(model)) {
    const Subgraph& graph = model.subgraphs[place.graph];
    const Node& node = graph.nodes[place.node];
    if (!PatchLayer::is_layer(node) || !constants[place.graph].contains(node.inputs[1])) continue;
    const Tensor& weights = graph.tensors[node.inputs[1]];
    auto layer = std::ranges::find_if(layers, [&](const PrunableLayer& known) {
      const Tensor& other = known.tensor(model);
      return &other == &weights ||
             (other.shared_number != 0 && other.shared_number == weights.shared_number);
    });
    if (layer == layers.end()) {
      layer = layers.insert(layer, {.name = graph.name_of(node),
                                    .graph = place.graph,
                                    .weights = node.inputs[1],
                                    .layer = PatchLayer::of(graph, node),
                                    .names = {weights.name}});
    }
    if (layer->graph == place.graph) layer->nodes.push_back(place.node);
    layer->names.push_back(graph.name_of(node));
    layer->multiplies += multiplies_of(graph, node);
  }
  return layers;
}

std::vector<PrunableLayer> select_layers(const Model& model, const LayerChoice& choice) {
  const std::vector<PrunableLayer> layers = all_layers(model);
  require(
      !layers.empty(),
      "it has no convolution or dense layer with constant weights, so there is nothing to prune");
  const std::vector<bool> is_wanted = matching(layers, choice.wanted);
  const std::vector<bool> is_skipped = matching(layers, choice.skipped);
  std::vector<PrunableLayer> selected;
  for (size_t i = 0; i < layers.size(); ++i) {
    const PrunableLayer& layer = layers[i];
    const bool is_usual =
        choice.usual.empty()
            ? i > 0 && i + 1 < layers.size() && layer.layer.op != Op::DEPTHWISE_CONV_2D
            : !layer.is_in_body() && std::ranges::count(choice.usual, layer.weights) > 0;
    if (is_skipped[i] || !(is_wanted[i] || (choice.with_usual && is_usual))) continue;
    const Tensor& weights = layer.tensor(model);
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
