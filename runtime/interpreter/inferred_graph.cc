#include "runtime/interpreter/inferred_graph.h"

#include <algorithm>

#include "runtime/base/limits.h"
#include "runtime/ops/registry.h"

namespace pare {
namespace {

const OpDef* resolve(const Node& node, const std::vector<OpDef>& custom_ops) {
  const auto custom = std::ranges::find(custom_ops, node.custom_name, &OpDef::custom_name);
  return node.op == Op::CUSTOM && custom != custom_ops.end() ? &*custom : find_op(node);
}

}  // namespace

InferredGraph::InferredGraph(const Subgraph& graph, const std::vector<Shape>& input_shapes,
                             const std::vector<OpDef>& custom_ops, const RunnerSource& runners,
                             WeightCache* lasting_cache)
    : graph_(graph),
      constants_(graph),
      lasting_cache_(lasting_cache),
      is_dynamic_(graph.tensors.size()) {
  describe_tensors(input_shapes);
  contexts_.reserve(graph.nodes.size());
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    OpContext& context = contexts_.emplace_back(OpContext{.node = &node, .graph = &graph});
    for (const TensorId input : node.inputs)
      context.inputs.push_back(input == kAbsent ? nullptr : &values_[input]);
    for (const TensorId output : node.outputs) context.outputs.push_back(&values_[output]);
    context.subgraph = [runners, id](int32_t index) -> SubgraphRunner& {
      return runners(id, index);
    };
    defs_.push_back(resolve(node, custom_ops));
    timings_.push_back(
        with_context([&] { return graph.describe(node); }, [&] { return infer_node(id); }));
    for (const TensorId output : node.outputs) {
      is_constant_[output] = timings_[id] == Timing::kAtLoad;
      is_dynamic_[output] = timings_[id] == Timing::kDynamic;
      if (is_dynamic_[output]) values_[output].shape = graph.tensors[output].signature();
    }
  }
  for (const TensorId output : graph.outputs) unpack(output);
}

void InferredGraph::describe_tensors(const std::vector<Shape>& input_shapes) {
  for (const Tensor& tensor : graph_.tensors) {
    Value& value = values_.emplace_back(Value::describing(tensor, tensor.shape));
    is_constant_.push_back(tensor.is_constant() && !tensor.is_variable);
    if (tensor.is_variable) {
      value.allocate();
      fill_with_zero(value);
    } else if (tensor.is_constant() && tensor.type == DataType::kInt4) {
      value.type = DataType::kInt8;
    } else if (tensor.is_constant() && !tensor.sparsity) {
      value.view(tensor.data);
    }
  }
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    Value& input = values_[graph_.inputs[i]];
    if (size_of(input.type) == 0) fail("inputs of type {} are not supported", name_of(input.type));
    input.shape = input_shapes[i];
    if (input.is_variable) input.allocate();
  }
}

Timing InferredGraph::infer_node(NodeId id) {
  const Node& node = graph_.nodes[id];
  if (constants_.unpacks(node)) return Timing::kAtLoad;
  require(defs_[id] != nullptr,
          "Pare's runtime does not have this op. Run the model in LiteRT, or register the op "
          "through the runtime's API");
  for (const TensorId output : node.outputs)
    require(!values_[output].is_variable, "it writes its result to a variable");

  bool all_constant = true;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const TensorId input = node.inputs[i];
    if (input == kAbsent) continue;
    const bool read_early = i < 32 && ((defs_[id]->read_early >> i) & 1U) != 0;
    if (is_dynamic_[input] || (read_early && !is_constant_[input])) return Timing::kDynamic;
    if (read_early) unpack(input);
    all_constant = all_constant && is_constant_[input];
  }
  infer_outputs(id);
  const auto is_fixed = [&](TensorId output) { return is_static(values_[output].shape); };
  if (!std::ranges::all_of(node.outputs, is_fixed)) return Timing::kDynamic;

  size_t total = own_bytes_;
  for (const TensorId output : node.outputs) total += values_[output].bytes();
  const bool precomputes = is_pure(node) && all_constant && total <= limits::kPrecomputedBytes;
  if (node.op != Op::SHAPE && node.op != Op::RANK && !precomputes) return Timing::kStatic;
  for (const TensorId input : node.inputs) unpack(input);
  run_alone(id);
  return Timing::kAtLoad;
}

void InferredGraph::infer_outputs(NodeId id) {
  infer(*defs_[id], contexts_[id]);
  for (const TensorId output : graph_.nodes[id].outputs) {
    require_type(values_[output], graph_.tensors[output].type,
                 "the result, as the file declares it,");
  }
}

void InferredGraph::run_alone(NodeId id) {
  for (Value* output : contexts_[id].outputs) {
    if (!is_static(output->shape)) continue;
    own_bytes_ += output->bytes() - std::min(output->bytes(), output->storage.size());
    require(own_bytes_ <= limits::kArenaBytes, "its tensors need more than the limit of {} MiB",
            limits::kArenaBytes >> 20);
    output->allocate();
  }
  prepare(*defs_[id], contexts_[id])();
}

bool InferredGraph::can_delegate(NodeId id) const {
  const Node& node = graph_.nodes[id];
  const auto is_state = [&](TensorId input) {
    return input != kAbsent && values_[input].is_variable;
  };
  return defs_[id] == find_op(node) && std::ranges::none_of(node.inputs, is_state);
}

Array InferredGraph::constant(TensorId tensor) const {
  return constants_.contains(tensor) ? constants_.value(tensor) : values_[tensor].to_array();
}

WeightCache& InferredGraph::cache_for(NodeId node) const {
  const auto is_computed = [&](TensorId id) { return is_constant(id) && !constants_.contains(id); };
  const bool lasts = lasting_cache_ && std::ranges::none_of(graph_.nodes[node].inputs, is_computed);
  return lasts ? *lasting_cache_ : own_cache_;
}

void InferredGraph::unpack(TensorId tensor) {
  if (!is_constant(tensor) || values_[tensor].data) return;
  values_[tensor].view(unpacked_.emplace_back(constants_.value(tensor).data));
}

Kernel InferredGraph::reference_kernel(NodeId id) {
  const auto name = [this, id] { return graph_.describe(graph_.nodes[id]); };
  Kernel kernel = with_context(name, [&]() -> Kernel {
    for (const TensorId input : graph_.nodes[id].inputs) unpack(input);
    if (timings_[id] == Timing::kStatic) return prepare(*defs_[id], contexts_[id]);
    return [this, id] {
      infer_outputs(id);
      run_alone(id);
    };
  });
  return [name, kernel = std::move(kernel)] { with_context(name, kernel); };
}

}  // namespace pare
