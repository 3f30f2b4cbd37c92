#include "pruning/factored_layers.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace pare {
namespace {

// Adds `sign` times what the second factor makes of the inner bias.
void shift_bias(Tensor& bias, const Factors& factors, float sign) {
  std::vector<float> values = bias.values().to_vector<float>();
  for (int64_t i = 0; i < factors.second.rows; ++i) {
    values[i] += sign * static_cast<float>(std::inner_product(factors.inner_bias.begin(),
                                                              factors.inner_bias.end(),
                                                              factors.second.row(i), 0.0));
  }
  bias.data = Array::vector(values).data;
}

// It reads the layer's input as the layer does, and has no activation.
Node first_part(Subgraph& graph, const Node& layer, const Factors& factors) {
  const int32_t width = to_dimension(factors.width());
  Tensor inner = graph.tensors[layer.outputs[0]];
  inner.name += "/inner";
  inner.shape.back() = width;
  inner.quantization = {};  // a range from training is the output's
  Shape shape = graph.tensors[layer.inputs[1]].shape;
  shape[0] = width;
  Node first{.op = layer.op, .options = layer.options.with_activation(Activation::NONE)};
  first.inputs = {
      layer.inputs[0],
      graph.add_tensor(
          Tensor::constant(Array::of(shape, factors.first.values), inner.name + "/weights")),
      graph.add_tensor(Tensor::constant(Array::vector(factors.inner_bias), inner.name + "/bias"))};
  first.outputs = {graph.add_tensor(std::move(inner))};
  return first;
}

void make_second_part(Subgraph& graph, Node& layer, TensorId inner, const Factors& factors) {
  Tensor& weights = graph.tensors[layer.inputs[1]];
  weights.quantization = {};
  std::ranges::fill(weights.shape, 1);
  weights.shape.front() = to_dimension(factors.second.rows);
  weights.shape.back() = to_dimension(factors.width());
  weights.data = Array::of(weights.shape, factors.second.values).data;
  shift_bias(graph.tensors[layer.inputs[2]], factors, -1);
  layer.inputs[0] = inner;
  layer.version = 0;
  if (layer.op != Op::CONV_2D) return;
  layer.options =
      Options::make(fb::CreateConv2DOptions, fb::Padding::VALID, 1, 1, layer.activation(), 1, 1, 0);
}

const Node& reader_of(const Subgraph& graph, TensorId weights) {
  return *std::ranges::find(graph.nodes, weights, [](const Node& node) { return node.input(1); });
}

const Node& first_before(const Subgraph& graph, const Node& second) {
  return graph.nodes[graph.producers()[second.inputs[0]]];
}

Matrix matrix_of(const Subgraph& graph, const Node& node) {
  return PatchLayer::of(graph, node).weight_matrix(graph.tensors[node.inputs[1]].values());
}

}  // namespace

void FactoredLayers::add(const PrunableLayer& layer, Factors factors) {
  factors_[layer.weights] = std::move(factors);
}

const Factors* FactoredLayers::of(const PrunableLayer& layer) const {
  const auto found = factors_.find(layer.weights);
  return layer.is_in_body() || found == factors_.end() ? nullptr : &found->second;
}

Model FactoredLayers::split(Model model) const {
  Subgraph& graph = model.main();
  for (Node node : std::exchange(graph.nodes, {})) {
    if (const auto found = factors_.find(node.input(1)); found != factors_.end()) {
      graph.nodes.push_back(first_part(graph, node, found->second));
      make_second_part(graph, node, graph.nodes.back().outputs[0], found->second);
    }
    graph.nodes.push_back(std::move(node));
  }
  return model;
}

std::vector<PrunableLayer> parts_in(const Model& split, const PrunableLayer& layer) {
  const std::vector<PrunableLayer> all = all_layers(split);
  const auto second = std::ranges::find_if(all, [&](const PrunableLayer& one) {
    return !one.is_in_body() && one.weights == layer.weights;
  });
  return {second - 1, second + 1};
}

void FactoredLayers::join(const Model& split, Model& model, int threads) {
  const Subgraph& trained = split.main();
  Subgraph& graph = model.main();
  for (size_t i = 0; i < model.subgraphs.size(); ++i) {
    std::vector<Tensor>& tensors = model.subgraphs[i].tensors;
    for (size_t id = 0; id < tensors.size(); ++id)
      tensors[id].data = split.subgraphs[i].tensors[id].data;
  }
  for (auto& [weights, factors] : factors_) {
    const Node& second = reader_of(trained, weights);
    const Node& first = first_before(trained, second);
    factors = {matrix_of(trained, first), matrix_of(trained, second),
               trained.tensors[first.inputs[2]].values().to_vector<float>()};
    graph.tensors[weights].data = Array::vector(factors.joined(threads).values).data;
    shift_bias(graph.tensors[second.inputs[2]], factors, 1);
  }
}

}  // namespace pare
