#include "training/data/runnable_part.h"

#include <algorithm>

#include "runtime/api/backends.h"
#include "runtime/ops/constant_value.h"
#include "runtime/ops/registry.h"

namespace pare {
namespace {

bool can_plan(const Model& model) {
  try {
    make_interpreter(model, {"reference"});
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool can_seed(DataType type) {
  return is_float(type) || is_index(type) || is_8bit(type) || type == DataType::kInt16 ||
         type == DataType::kBool;
}

bool can_run_alone(const Model& model, Node node) {
  if (!find_op(node)) return false;
  const bool calls =
      node.op == Op::WHILE || node.op == Op::IF || node.op == Op::STABLEHLO_COMPOSITE;
  Model alone{.subgraphs = calls ? model.subgraphs : std::vector<Subgraph>(1)};
  Subgraph& graph = alone.main() = {};
  for (TensorId& id : node.inputs) {
    if (id == kAbsent) continue;
    const Tensor& tensor = model.main().tensors[id];
    if (!can_seed(tensor.type) && tensor.type != DataType::kComplex64) return false;
    id = graph.add_tensor(tensor);
    graph.tensors[id].extras = nullptr;  // they refer to other tensors
    if (!tensor.is_constant() && !tensor.is_variable) graph.inputs.push_back(id);
  }
  for (TensorId& id : node.outputs)
    id = graph.outputs.emplace_back(graph.add_tensor(model.main().tensors[id]));
  for (TensorId& id : node.intermediates) id = graph.add_tensor(model.main().tensors[id]);
  graph.nodes = {node};
  return can_plan(alone);
}

void add_once(std::vector<TensorId>& ids, TensorId id) {
  if (std::ranges::count(ids, id) == 0) ids.push_back(id);
}

}  // namespace

Model runnable_part(const Model& model) {
  if (can_plan(model)) return model;
  const Subgraph& whole = model.main();
  const Constants constants(whole);
  Model part = model;
  Subgraph& graph = part.main();
  graph.nodes.clear();
  graph.inputs.clear();
  graph.outputs.clear();
  std::vector<bool> is_computed(whole.tensors.size());
  std::vector<TensorId> handed_over;
  for (const Node& node : whole.nodes) {
    if (!constants.unpacks(node) && !can_run_alone(model, node)) {
      std::ranges::copy_if(node.inputs, std::back_inserter(handed_over), [&](TensorId id) {
        return id != kAbsent && !constants.contains(id) && is_float(whole.tensors[id].type);
      });
      continue;
    }
    for (const TensorId id : node.inputs) {
      const bool is_missing = id != kAbsent && !is_computed[id] &&
                              !whole.tensors[id].is_constant() && !whole.tensors[id].is_variable;
      if (is_missing) add_once(graph.inputs, id);
    }
    for (const TensorId id : node.outputs) is_computed[id] = true;
    graph.nodes.push_back(node);
  }
  for (const std::vector<TensorId>& ids : {whole.outputs, handed_over}) {
    for (const TensorId id : ids) {
      if (is_computed[id]) add_once(graph.outputs, id);
    }
  }
  return part;
}

}  // namespace pare
