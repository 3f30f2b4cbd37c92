#include "quantizer/layer_pair.h"

#include "training/layer.h"

namespace pare {
namespace {

bool passes_scale(const Subgraph& graph, const Node& node) {
  constexpr std::array kOps = {Op::MAX_POOL_2D,     Op::AVERAGE_POOL_2D,         Op::RELU,
                               Op::RESIZE_BILINEAR, Op::RESIZE_NEAREST_NEIGHBOR, Op::PAD};
  if (node.activation() != Activation::NONE || node.outputs.empty()) return false;
  const Shape& output = graph.tensors[node.outputs[0]].shape;
  if (node.op == Op::CONCATENATION) {
    const int axis = node.options.as<fb::ConcatOptions>().axis();
    return axis == -1 || axis == rank_of(output) - 1;
  }
  return std::ranges::count(kOps, node.op) > 0 &&
         graph.tensors[node.inputs[0]].shape.back() == output.back();
}

LayerPair follow(const Subgraph& graph, const std::vector<std::vector<NodeId>>& consumers,
                 NodeId maker) {
  LayerPair pair{maker};
  int64_t offset = 0;
  for (TensorId id = graph.nodes[maker].outputs[0];
       consumers[id].size() == 1 && std::ranges::count(graph.outputs, id) == 0;) {
    pair.path.emplace_back(id, offset);
    const Node& next = graph.nodes[consumers[id][0]];
    if (!passes_scale(graph, next)) {
      pair.reader = consumers[id][0];
      break;
    }
    for (size_t i = 0; next.op == Op::CONCATENATION && next.inputs[i] != id; ++i)
      offset += graph.tensors[next.inputs[i]].shape.back();
    id = next.outputs[0];
  }
  return pair;
}

}  // namespace

std::optional<LayerPair> LayerPair::from(const Subgraph& graph, const NodeRecipes& recipes,
                                         const std::vector<std::vector<NodeId>>& consumers,
                                         NodeId maker) {
  const auto is_adjustable = [&](NodeId id) {
    return id != kAbsent && recipes.is_quantized(id) && PatchLayer::is_layer(graph.nodes[id]) &&
           recipes.nodes[id].is_adjustable();
  };
  if (!is_adjustable(maker)) return {};
  LayerPair pair = follow(graph, consumers, maker);
  if (!is_adjustable(pair.reader)) return {};
  return pair;
}

}  // namespace pare
