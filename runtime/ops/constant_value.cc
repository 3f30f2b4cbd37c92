#include "runtime/ops/constant_value.h"

#include <array>

#include "runtime/ops/registry.h"

namespace pare {

bool is_storage_op(Op op) {
  return op == Op::DENSIFY || op == Op::DEQUANTIZE || op == Op::QUANTIZE;
}

Constants::Constants(const Subgraph& graph)
    : graph_(graph), stored_(graph.tensors.size(), kAbsent), producers_(graph.producers()) {
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (graph.tensors[id].is_constant() && !graph.tensors[id].is_variable) stored_[id] = id;
  }
  for (const Node& node : graph.nodes) {
    if (is_storage_op(node.op) && node.inputs.size() == 1 && node.outputs.size() == 1 &&
        contains(node.inputs[0]) &&
        graph.tensors[node.inputs[0]].shape == graph.tensors[node.outputs[0]].shape) {
      stored_[node.outputs[0]] = stored_[node.inputs[0]];
    }
  }
}

Array Constants::value(TensorId id) const {
  require(contains(id), "a constant is needed here");
  std::vector<const Node*> steps;
  for (; id != stored_[id]; id = steps.back()->inputs[0]) {
    steps.push_back(&graph_.nodes[producers_[id]]);
  }
  Tensor current = graph_.tensors[id];
  for (; !steps.empty(); steps.pop_back()) {
    Tensor next = graph_.tensors[steps.back()->outputs[0]];
    const Array result = evaluate(*steps.back(), std::array<const Tensor*, 1>{&current},
                                  std::array<const Tensor*, 1>{&next})[0];
    require(result.type == next.type, "tensor '{}' is declared with the wrong type", next.name);
    next.data = result.data;
    current = std::move(next);
  }
  return current.values();
}

Array Constants::real_value(TensorId id) const {
  const Array stored = value(id);
  return dequantize(stored, graph_.tensors[id].quantization);
}

}  // namespace pare
