#include <algorithm>

#include "graph/edit.h"
#include "graph/ops.h"
#include "graph/targets/stock/legalize.h"

namespace pare {
namespace {

bool has_convolution_of_open_batch(const Subgraph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return (node.op == Op::CONV_2D || node.op == Op::DEPTHWISE_CONV_2D ||
            node.op == Op::TRANSPOSE_CONV) &&
           graph.tensors[node.outputs[0]].signature()[0] == kDynamic;
  });
}

// The same values, in a shape that stock learns only by running: it folds SHAPE, but not MAXIMUM.
Wire with_hidden_shape(Wire x) {
  const Wire sizes = emit(Op::MAXIMUM, {shape_of(x), int_scalar(x, 0)});
  return x.builder().add_opaque_node({Op::RESHAPE}, {x, sizes}, {x.tensor()})[0];
}

}  // namespace

void defer_convolutions(Model& model) {
  for (size_t index = 1; index < model.subgraphs.size(); ++index) {
    if (!has_convolution_of_open_batch(model.subgraphs[index])) continue;
    edit(model, index, [ids = model.subgraphs[index].inputs](Builder& builder) {
      Wires inputs;
      for (const TensorId id : ids) {
        const Wire old = inputs.emplace_back(builder, id);
        if (is_static(old.shape())) continue;
        inputs.back() = builder.add_input(old.tensor().name, old.type(), old.shape());
        builder.replace(old, with_hidden_shape(inputs.back()));
      }
      builder.set_inputs(inputs);
    });
  }
}

}  // namespace pare
