#include "graph/tflite/float16_weights.h"

#include "runtime/ops/constant_value.h"

namespace pare {

Float16Weights Float16Weights::widen(Subgraph& graph) {
  const Subgraph narrow = graph;
  const Constants constants(narrow);
  Float16Weights result;
  result.first_added_ = static_cast<TensorId>(graph.tensors.size());
  graph.nodes.clear();
  for (const Node& node : narrow.nodes) {
    const bool widens = node.op == Op::DEQUANTIZE && constants.unpacks(node) &&
                        narrow.tensors[node.inputs[0]].type == DataType::kFloat16;
    if (widens) graph.tensors[node.outputs[0]].data = constants.value(node.outputs[0]).data;
    (widens ? result.removed_ : graph.nodes).push_back(node);
  }
  return result;
}

void Float16Weights::narrow(Subgraph& graph) const {
  std::vector<Node> nodes = removed_;
  for (TensorId id = first_added_; id < std::ssize(graph.tensors) && !removed_.empty(); ++id) {
    const Tensor& added = graph.tensors[id];
    if (added.is_constant() && added.type == DataType::kFloat32 && added.shape.size() > 1)
      nodes.push_back({.op = Op::DEQUANTIZE, .inputs = {id}, .outputs = {id}});
  }
  for (Node& node : nodes) {
    Tensor& wide = graph.tensors[node.outputs[0]];
    // A new tensor, since two results that have come to differ may share the old one.
    Tensor stored = Tensor::constant(wide.values().cast(DataType::kFloat16),
                                     graph.tensors[node.inputs[0]].name);
    wide.data = {};
    node.inputs[0] = graph.add_tensor(std::move(stored));
  }
  graph.nodes.insert(graph.nodes.begin(), nodes.begin(), nodes.end());
}

}  // namespace pare
