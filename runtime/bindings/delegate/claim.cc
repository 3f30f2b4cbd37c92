#include "runtime/bindings/delegate/claim.h"

#include <algorithm>

#include "runtime/ops/traits.h"

namespace pare::plugin {
namespace {

using Claim = std::map<NodeId, std::string>;

// The first backend that takes each node. Pare's reference kernels are no faster than stock's, so
// they get nodes only if they are asked for.
Claim backends_of(const Survey& survey, const std::string& backend,
                  const InterpreterOptions& options) {
  std::vector<NodeId> runnable;
  for (NodeId id = 0; id < std::ssize(survey.graph().nodes); ++id) {
    if (survey.runs_each_time(id)) runnable.push_back(id);
  }
  const InferredPart whole(survey.part_of(runnable));
  const std::vector<NodeId>& numbers = whole.part().nodes;
  std::vector<NodeId> candidates;
  for (NodeId id = 0; id < std::ssize(numbers); ++id) {
    if (whole.graph().timing(id) == Timing::kStatic && survey.runs_each_time(numbers[id]))
      candidates.push_back(id);
  }

  Claim taken;
  if (backend == "reference") {
    for (const NodeId id : candidates) taken[numbers[id]] = backend;
  }
  for (const std::shared_ptr<Delegate>& delegate : options.delegates) {
    if (backend != "auto" && delegate->name() != backend) continue;
    const std::vector<Refusal> refusals = delegate->judge(whole.graph(), candidates);
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (!refusals[i]) taken[numbers[candidates[i]]] = delegate->name();
    }
    std::erase_if(candidates, [&](NodeId id) { return taken.contains(numbers[id]); });
  }
  return taken;
}

// A dense dynamic-range layer on one row is only as fast as stock's.
bool is_faster_product(const Subgraph& graph, const Node& node) {
  if (node.op == Op::FULLY_CONNECTED) {
    const Tensor& input = graph.tensors[node.inputs[0]];
    const Tensor& weights = graph.tensors[node.inputs[1]];
    const bool is_dynamic_range = is_float(input.type) && !is_float(weights.type);
    if (is_dynamic_range && weights.is_constant() && !weights.sparsity)
      return element_count(input.shape) > weights.shape[1];
  }
  return LayerSlots::of(node.op) || node.op == Op::BATCH_MATMUL;
}

// Values are copied into a part and out of it. A group of connected nodes earns that back only
// where it has a faster product.
void drop_groups_without_products(const Survey& survey, Claim& taken) {
  const Subgraph& graph = survey.graph();
  const std::vector<NodeId> producers = graph.producers();
  Claim kept;
  std::vector<NodeId> pending;
  const auto keep = [&](NodeId id) {
    if (taken.contains(id) && kept.emplace(id, taken[id]).second) pending.push_back(id);
  };
  for (const auto& [id, backend] : taken) {
    if (is_faster_product(graph, graph.nodes[id])) keep(id);
  }
  while (!pending.empty()) {
    const Node& node = graph.nodes[pending.back()];
    pending.pop_back();
    for (const TensorId input : node.inputs) {
      if (input != kAbsent) keep(producers[input]);
    }
    for (const TensorId output : node.outputs) std::ranges::for_each(survey.readers(output), keep);
  }
  taken = std::move(kept);
}

// A part never hands out what it computes at load, so stock keeps such a node if it needs the
// result.
void add_nodes_that_run_at_load(const Survey& survey, Claim& taken) {
  const auto serves_only_pare = [&](TensorId id) {
    const auto is_taken = [&](NodeId reader) { return taken.contains(reader); };
    return !survey.is_output(id) && std::ranges::all_of(survey.readers(id), is_taken);
  };
  for (auto id = static_cast<NodeId>(survey.graph().nodes.size()); id-- > 0;) {
    if (survey.runs_at_load(id) &&
        std::ranges::all_of(survey.graph().nodes[id].outputs, serves_only_pare))
      taken[id] = "load";
  }
}

}  // namespace

Claim claim(const Survey& survey, const std::string& backend, const InterpreterOptions& options) {
  Claim taken = backends_of(survey, backend, options);
  if (backend == "auto") drop_groups_without_products(survey, taken);
  add_nodes_that_run_at_load(survey, taken);
  return taken;
}

}  // namespace pare::plugin
