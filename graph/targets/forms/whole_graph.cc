#include "graph/targets/forms/whole_graph.h"

#include <algorithm>

#include "graph/signatures.h"
#include "graph/targets/outline.h"
#include "graph/targets/stock/rules.h"
#include "runtime/base/limits.h"

namespace pare {
namespace {

bool is_wide(const Tensor& tensor) { return tensor.type == DataType::kInt64; }

bool fits_int32(const Tensor& constant) {
  return std::ranges::all_of(constant.values().to_vector<int64_t>(),
                             [](int64_t value) { return std::in_range<int32_t>(value); });
}

// Given that its int64 operands do.
bool gives_narrow_values(const Subgraph& graph, const Node& node) {
  if (node.op == Op::CAST) return !is_float(graph.tensors[node.inputs[0]].type);
  const OpRule* rule = stock_rule(node.op);
  return node.op == Op::ARG_MAX || node.op == Op::ARG_MIN || (rule && rule->shares_grid());
}

// The operands and outputs that must share one grid.
std::vector<TensorId> tensors_on_one_grid(const Node& node) {
  const OpRule* rule = stock_rule(node.op);
  if (!rule || !rule->shares_grid()) return {};
  std::vector<TensorId> ids = node.outputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != kAbsent && rule->holds_data(i)) ids.push_back(node.inputs[i]);
  }
  return ids;
}

// Adds the nodes of `body` to `graph`, for `call`. False if its results are not its own nodes'.
bool add_body(const Subgraph& body, const Node& call, Subgraph& graph) {
  const std::vector<NodeId> producers = body.producers();
  const auto is_own = [&](TensorId id) {
    return producers[id] != kAbsent && std::ranges::count(body.outputs, id) == 1;
  };
  const auto refers_to_others = [](const Tensor& tensor) { return tensor.extras != nullptr; };
  if (body.inputs.size() != call.inputs.size() || body.outputs.size() != call.outputs.size() ||
      !std::ranges::all_of(body.outputs, is_own) ||
      std::ranges::any_of(body.tensors, refers_to_others))
    return false;
  std::vector<TensorId> places;
  for (const Tensor& tensor : body.tensors) places.push_back(graph.add_tensor(tensor));
  for (size_t i = 0; i < body.inputs.size(); ++i) places[body.inputs[i]] = call.inputs[i];
  for (size_t i = 0; i < body.outputs.size(); ++i) places[body.outputs[i]] = call.outputs[i];
  for (Node node : body.nodes) {
    for (auto* ids : {&node.inputs, &node.outputs, &node.intermediates}) {
      for (TensorId& id : *ids) id = id == kAbsent ? id : places[id];
    }
    graph.nodes.push_back(std::move(node));
  }
  require(graph.nodes.size() <= limits::kNodes, "the graph grows past the limit of {} nodes",
          limits::kNodes);
  return true;
}

int inline_into(Subgraph& graph, const std::vector<Subgraph>& bodies) {
  int count = 0;
  for (const Node& node : std::exchange(graph.nodes, {})) {
    const int32_t body = node.options.as<fb::HloComposite>().body();
    const bool is_inlined = node.op == Op::STABLEHLO_COMPOSITE && body > 0 &&
                            body < std::ssize(bodies) && add_body(bodies[body], node, graph);
    if (is_inlined) ++count;
    if (!is_inlined) graph.nodes.push_back(node);
  }
  return count;
}

void keep_only_entries(Model& model) {
  const std::vector<int32_t> entries = entry_graphs(model);
  std::vector<Subgraph> kept;
  for (const int32_t entry : entries) {
    // Only these ops are known to run no subgraph.
    const auto is_plain = [](const Node& node) { return stock_rule(node.op) != nullptr; };
    if (!std::ranges::all_of(model.subgraphs[entry].nodes, is_plain)) return;
    kept.push_back(model.subgraphs[entry]);
  }
  model.subgraphs = std::move(kept);
  for (Signature& signature : model.signatures)
    signature.subgraph =
        static_cast<int32_t>(std::ranges::find(entries, signature.subgraph) - entries.begin());
}

}  // namespace

int inline_composites(Model& model) {
  const std::vector<Subgraph> bodies = model.subgraphs;
  int total = 0;
  for (const int32_t entry : entry_graphs(model)) {
    for (int depth = 0; depth < limits::kNesting; ++depth) {
      const int count = inline_into(model.subgraphs[entry], bodies);
      if (count == 0) break;
      total += count;
    }
  }
  if (total > 0) keep_only_entries(model);
  return total;
}

void fix_shapes(Subgraph& graph) {
  Outline outline(graph);
  const InferredGraph inferred = outline.infer();
  const Subgraph before = graph;
  const Constants constants(before);
  graph.nodes.clear();
  for (NodeId id = 0; id < std::ssize(before.nodes); ++id) {
    const Node& node = before.nodes[id];
    const auto is_result = [&](TensorId output) {
      return std::ranges::count(graph.outputs, output) > 0;
    };
    if (inferred.timing(id) != Timing::kAtLoad || constants.unpacks(node) ||
        std::ranges::any_of(node.outputs, is_result)) {
      graph.nodes.push_back(node);
      continue;
    }
    for (const TensorId output : node.outputs)
      graph.tensors[output].data = inferred.constant(output).data;
  }
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (inferred.is_dynamic(id)) continue;
    graph.tensors[id].set_signature(inferred.value(id).shape);
    graph.tensors[id].has_rank = true;
  }
}

void narrow_indices(Subgraph& graph) {
  const std::vector<NodeId> producers = graph.producers();
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const Tensor& tensor = graph.tensors[id];
    if (!is_wide(tensor)) continue;
    const bool is_narrow =
        tensor.is_constant()
            ? !tensor.is_quantized() && fits_int32(tensor)
            : producers[id] != kAbsent && gives_narrow_values(graph, graph.nodes[producers[id]]);
    if (!is_narrow) return;
  }
  const auto holds_wide = [&](const std::vector<TensorId>& ids) {
    return std::ranges::any_of(
        ids, [&](TensorId id) { return id != kAbsent && is_wide(graph.tensors[id]); });
  };
  const auto touches_wide = [&](const Node& node) {
    return holds_wide(node.inputs) || holds_wide(node.outputs);
  };
  // Loops and ops that Pare does not know may insist on int64.
  for (const Node& node : graph.nodes) {
    if (touches_wide(node) && !stock_rule(node.op)) return;
  }
  constexpr auto kInt32 = static_cast<int8_t>(DataType::kInt32);
  for (Node& node : graph.nodes) {
    if (!touches_wide(node)) continue;
    node.version = 0;
    if (node.op == Op::ARG_MAX) node.options = Options::make(fb::CreateArgMaxOptions, kInt32);
    if (node.op == Op::ARG_MIN) node.options = Options::make(fb::CreateArgMinOptions, kInt32);
    if (node.op == Op::CAST) node.options = {};
  }
  for (Tensor& tensor : graph.tensors) {
    if (!is_wide(tensor)) continue;
    if (tensor.is_constant()) tensor.data = tensor.values().cast(DataType::kInt32).data;
    tensor.type = DataType::kInt32;
  }
}

void spread_grids(Builder& builder, TensorId first) {
  const auto spread = [&](NodeId node) {
    const std::vector<TensorId> ids = tensors_on_one_grid(*builder.node(node));
    const auto known = std::ranges::find_if(
        ids, [&](TensorId id) { return Wire(builder, id).tensor().is_quantized(); });
    if (known == ids.end()) return;
    const Tensor& source = Wire(builder, *known).tensor();
    for (const TensorId id : ids) {
      Tensor& tensor = builder.annotate({builder, id});
      if (id >= first && !tensor.is_quantized() && tensor.type == source.type)
        tensor.quantization = source.quantization;
    }
  };
  const std::vector<NodeId> order = builder.execution_order();
  std::ranges::for_each(order, spread);
  std::for_each(order.rbegin(), order.rend(), spread);
}

}  // namespace pare
