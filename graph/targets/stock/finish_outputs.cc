#include <algorithm>
#include <set>
#include <utility>

#include "graph/edit.h"
#include "graph/ops.h"
#include "graph/targets/stock/legalize.h"

namespace pare {
namespace {

// Stock works out tensors that depend only on constants and shapes before it runs. If IF or WHILE
// then takes one as a subgraph's result, it corrupts the heap.
std::vector<bool> depends_on_data(const Subgraph& graph) {
  std::vector<bool> depends(graph.tensors.size());
  for (const TensorId input : graph.inputs) depends[input] = true;
  for (const Node& node : graph.nodes) {
    const bool reads_data =
        node.op != Op::SHAPE &&
        std::ranges::any_of(node.inputs, [&](TensorId id) { return id != kAbsent && depends[id]; });
    for (const TensorId output : node.outputs) depends[output] = reads_data;
  }
  return depends;
}

// Opaque, so that it is not folded away. SELECT_V2 is an op that stock never evaluates early.
Wire copy_of(Wire x, bool depends_on_data) {
  Tensor copy{.name = x.tensor().name, .type = x.type()};
  copy.set_signature(x.shape());
  if (!depends_on_data)
    return x.builder().add_opaque_node({.op = Op::SELECT_V2},
                                       {constant(x, Array::scalar(true)), x, x}, {copy})[0];
  Shape sizes = x.shape();
  if (element_count(sizes) > 0 && !sizes.empty() && sizes[0] == 1)
    sizes[0] = kDynamic;  // it may be resized
  const Wire shape = std::ranges::count(sizes, kDynamic) <= 1 ? ints(x, sizes) : shape_of(x);
  return x.builder().add_opaque_node({.op = Op::RESHAPE}, {x, shape}, {copy})[0];
}

bool is_loop_body(const Model& model, size_t index) {
  for (const Subgraph& graph : model.subgraphs) {
    for (const Node& node : graph.nodes) {
      if (node.op == Op::WHILE && std::cmp_equal(node.options.as<fb::WhileOptions>().body(), index))
        return true;
    }
  }
  return false;
}

void finish_subgraph(Model& model, size_t index) {
  const Subgraph& graph = model.subgraphs[index];
  const std::vector<TensorId> ids = graph.outputs;
  const std::vector<TensorId> states =
      is_loop_body(model, index) ? graph.inputs : std::vector(ids.size(), kAbsent);
  const std::vector<bool> is_safe =
      index == 0 ? std::vector(graph.tensors.size(), true) : depends_on_data(graph);
  edit(model, index, [&](Builder& builder) {
    Wires outputs;
    std::set<TensorId> taken;
    for (size_t i = 0; i < ids.size(); ++i) {
      const Wire output(builder, ids[i]);
      const bool stays = states[i] == ids[i] ||
                         (output.producer() && is_safe[ids[i]] && taken.insert(ids[i]).second);
      outputs.push_back(stays ? output : copy_of(output, is_safe[ids[i]]));
      if (index == 0) builder.annotate(outputs.back()).name = model.signatures[0].outputs[i].name;
    }
    builder.set_outputs(outputs);
  });
}

}  // namespace

void finish_outputs(Model& model) {
  for (size_t index = 0; index < model.subgraphs.size(); ++index) finish_subgraph(model, index);
  // Outputs that were one tensor are several now, so the signature is matched by position.
  for (size_t i = 0; i < model.main().outputs.size(); ++i)
    model.signatures[0].outputs[i].tensor = model.main().outputs[i];
}

}  // namespace pare
