#include <numeric>

#include "graph/targets/outline.h"
#include "graph/targets/target.h"
#include "runtime/base/limits.h"
#include "runtime/interpreter/partitioner.h"

namespace pare {
namespace {

constexpr int kDelegateOwner = 0;

void drop_lesser_partitions(Delegation& delegation, const DelegateRules& rules) {
  std::vector<std::vector<NodeId>>& partitions = delegation.partitions;
  std::vector<size_t> by_size(partitions.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater(), [&](size_t i) { return partitions[i].size(); });
  for (size_t rank = 0; rank < by_size.size(); ++rank) {
    std::vector<NodeId>& nodes = partitions[by_size[rank]];
    if (rank < rules.most_partitions && nodes.size() >= rules.fewest_nodes) continue;
    const std::string rule =
        nodes.size() < rules.fewest_nodes
            ? fmt::format("the stock delegate takes no partition of under {} nodes",
                          rules.fewest_nodes)
        : rules.most_partitions == 1
            ? "the stock delegate takes only the largest partition"
            : fmt::format("the stock delegate takes only the {} largest partitions",
                          rules.most_partitions);
    for (const NodeId id : std::exchange(nodes, {})) delegation.refused.push_back({id, rule, true});
  }
  std::erase(partitions, std::vector<NodeId>());
  std::ranges::sort(delegation.refused, {}, &Delegation::Remark::node);
}

void add_cautions(Delegation& delegation, const Subgraph& graph, const DelegateRules& rules) {
  for (const std::vector<NodeId>& nodes : delegation.partitions) {
    for (const NodeId id : nodes) {
      for (const Caution& caution : rules.cautions_for(graph, graph.nodes[id])) {
        delegation.cautions.push_back({id, caution.text});
        delegation.changes_results |= caution.changes_results;
        if (caution.changes_results) delegation.faults.push_back({id, caution.text});
        if (caution.is_worth_mending) delegation.worth_mending.push_back(id);
      }
    }
  }
}

// A delegate sees the shapes that the runtime has worked out. Stock also shows it float16 weights
// in the place of the DEQUANTIZE that widens them.
Subgraph as_delegates_see(Subgraph graph, const InferredGraph& inferred) {
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (!inferred.is_dynamic(id)) graph.tensors[id].shape = inferred.value(id).shape;
  }
  for (const Node& node : graph.nodes) {
    if (node.op != Op::DEQUANTIZE) continue;
    const Tensor& stored = graph.tensors[node.inputs[0]];
    if (stored.type == DataType::kFloat16 && stored.is_constant())
      graph.tensors[node.outputs[0]] = stored;
  }
  return graph;
}

Refusal refusal_of_stored_shapes(const Subgraph& graph, const InferredGraph& inferred, NodeId id) {
  for (const TensorId output : graph.nodes[id].outputs) {
    const Tensor& stored = graph.tensors[output];
    const Shape& shape = inferred.value(output).shape;
    if (!is_static(shape)) return "its shapes depend on the data";
    // A scalar and a vector of one value are the same to its kernels.
    const bool is_single = element_count(shape) == 1 && element_count(stored.shape) == 1;
    if (shape != stored.shape && !is_single) {
      return fmt::format("its result is {}, but the file says {}, and nothing is resized",
                         to_string(shape), to_string(stored.shape));
    }
  }
  return std::nullopt;
}

using RefusalsByGraph = std::map<int32_t, Refusal>;

Delegation judge(const Subgraph& graph, const DelegateRules& rules,
                 const std::function<Refusal(const Node&)>& refusal_of_bodies) {
  Outline outline(graph);
  const InferredGraph inferred = outline.infer();
  const Subgraph seen = rules.stands_alone ? graph : as_delegates_see(graph, inferred);
  const auto refusal_for = [&](NodeId id) -> Refusal {
    const bool is_opaque = outline.is_opaque(id);
    if (rules.stands_alone) {
      if (Refusal refusal = refusal_of_stored_shapes(graph, inferred, id)) return refusal;
    } else if (inferred.timing(id) == Timing::kDynamic) {
      return "its shapes depend on the data";
    }
    if (!rules.keeps_state && !is_opaque && !inferred.can_delegate(id)) return "it reads state";
    const Refusal refusal = rules.refusal_for({seen, id, is_opaque ? nullptr : &inferred});
    return refusal || !refusal_of_bodies ? refusal : refusal_of_bodies(graph.nodes[id]);
  };
  Delegation delegation;
  std::vector<int> owners(graph.nodes.size(), kDelegateOwner);
  for (NodeId id = 0; id < std::ssize(owners); ++id) {
    if (rules.folds_constants && inferred.timing(id) == Timing::kAtLoad) {
      owners[id] = kRunsAtLoad;
    } else if (Refusal refusal = refusal_for(id)) {
      owners[id] = kReferenceOwner;
      delegation.refused.push_back({id, std::move(*refusal)});
    }
  }
  for (OwnedPartition& step : partition_graph(inferred, owners)) {
    if (step.owner == kDelegateOwner)
      delegation.partitions.push_back(std::move(step.partition.nodes));
  }
  drop_lesser_partitions(delegation, rules);
  if (rules.cautions_for) add_cautions(delegation, seen, rules);
  return delegation;
}

// A body's tensors have one shape each, on every turn of a loop.
bool fits_its_caller(const Subgraph& body, const Subgraph& graph, const Node& caller,
                     bool gives_results) {
  const auto match = [&](const std::vector<TensorId>& inner, const std::vector<TensorId>& outer) {
    return inner.size() <= outer.size() &&
           std::equal(inner.rbegin(), inner.rend(), outer.rbegin(), [&](TensorId a, TensorId b) {
             return b != kAbsent && body.tensors[a].shape == graph.tensors[b].shape;
           });
  };
  return match(body.inputs, caller.inputs) &&
         (!gives_results || match(body.outputs, caller.outputs));
}

Delegation judge_with_bodies(const Model& model, int32_t index, const DelegateRules& rules,
                             RefusalsByGraph& known, int depth) {
  require(depth <= limits::kNesting, "loops and branches nest deeper than {}", limits::kNesting);
  const Subgraph& graph = model.subgraphs[index];
  return judge(graph, rules, [&](const Node& node) -> Refusal {
    for (const int32_t callee : callees_of(node)) {
      require(callee >= 0 && callee < std::ssize(model.subgraphs), "subgraph {} is missing",
              callee);
      const Subgraph& body = model.subgraphs[callee];
      if (known.try_emplace(callee).second) {
        const Delegation inner = judge_with_bodies(model, callee, rules, known, depth + 1);
        if (!inner.refused.empty()) {
          known[callee] =
              fmt::format("it runs {}: {}", body.describe(body.nodes[inner.refused[0].node]),
                          inner.refused[0].text);
        }
      }
      if (known[callee]) return known[callee];
      const bool is_condition =
          node.op == Op::WHILE && callee == node.options.as<fb::WhileOptions>().condition();
      if (!fits_its_caller(body, graph, node, !is_condition))
        return "the shapes in its subgraphs are not those of its own tensors";
    }
    return std::nullopt;
  });
}

}  // namespace

Delegation Delegation::of(const Subgraph& graph, const DelegateRules& rules) {
  return judge(graph, rules, nullptr);
}

Delegation Delegation::of(const Model& model, const DelegateRules& rules) {
  RefusalsByGraph known;
  return judge_with_bodies(model, 0, rules, known, 0);
}

std::set<NodeId> Delegation::taken() const {
  std::set<NodeId> all;
  for (const std::vector<NodeId>& nodes : partitions) all.insert(nodes.begin(), nodes.end());
  return all;
}

}  // namespace pare
