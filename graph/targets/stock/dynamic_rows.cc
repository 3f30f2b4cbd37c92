#include "graph/targets/stock/dynamic_rows.h"

namespace pare {
namespace {

bool flattens_to_round(const Subgraph& graph, const Node& node) {
  if (node.op != Op::FULLY_CONNECTED) return false;
  const Tensor& input = graph.tensors[node.inputs[0]];
  const Tensor& weights = graph.tensors[node.inputs[1]];
  return input.type == DataType::kFloat32 && weights.type != DataType::kFloat32 &&
         !input.shape.empty() && input.signature().back() != weights.shape.back() &&
         !node.options.as<fb::FullyConnectedOptions>().keep_dims();
}

void add_reshapes(Subgraph& graph) {
  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    if (flattens_to_round(graph, node)) {
      const int32_t depth = graph.tensors[node.inputs[1]].shape.back();
      Tensor rows = graph.tensors[node.outputs[0]];
      rows.name += "/rows";
      rows.shape.back() = depth;
      const TensorId shape =
          graph.add_tensor(Tensor::constant(Array::vector<int32_t>({-1, depth})));
      const TensorId flat = graph.add_tensor(std::move(rows));
      nodes.push_back({Op::RESHAPE, {node.inputs[0], shape}, {flat}});
      node.inputs[0] = flat;
    }
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace

void flatten_before_dynamic_layers(Model& model) {
  for (Subgraph& graph : model.subgraphs) add_reshapes(graph);
}

}  // namespace pare
