#include <numeric>

#include "graph/targets/target.h"
#include "runtime/interpreter/inferred_graph.h"
#include "runtime/interpreter/partitioner.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/resources.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

constexpr int kDelegateOwner = 0;

// Nothing is run here, so an op that Pare lacks, or one that calls subgraphs, need not be an error.
// In a copy of the graph these become one custom op, whose outputs are as the file declares them.
class Outline {
 public:
  explicit Outline(Subgraph graph) : graph_(std::move(graph)) {
    for (Node& node : graph_.nodes) {
      const bool calls = node.op == Op::WHILE || node.op == Op::IF;
      if (find_op(node) && !calls && !is_resource_op(node.op)) continue;
      node.op = Op::CUSTOM;
      node.custom_name = kName;
      // Inference refuses these for a custom op.
      std::erase_if(node.inputs, [&](TensorId id) {
        return id != kAbsent && size_of(graph_.tensors[id].type) == 0;
      });
    }
  }

  InferredGraph infer() { return {graph_, {}, ops_, nullptr, resources_}; }
  bool is_opaque(NodeId node) const { return graph_.nodes[node].custom_name == kName; }

 private:
  static constexpr std::string_view kName = "PareOpaque";

  void declare_outputs(const OpContext& context) const {
    for (size_t i = 0; i < context.outputs.size(); ++i)
      context.out(i).shape = graph_.tensors[context.node->outputs[i]].shape;
  }

  Subgraph graph_;
  Resources resources_;
  std::vector<OpDef> ops_ = {
      {Op::CUSTOM, std::bind_front(&Outline::declare_outputs, this), nullptr, 0, kName}};
};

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
            : fmt::format("the stock delegate takes only the {} largest partitions",
                          rules.most_partitions);
    for (const NodeId id : std::exchange(nodes, {})) delegation.refused.push_back({id, rule});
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
      }
    }
  }
}

}  // namespace

Delegation Delegation::of(const Subgraph& graph, const DelegateRules& rules) {
  Outline outline(graph);
  const InferredGraph inferred = outline.infer();
  const auto refusal_for = [&](NodeId id) -> Refusal {
    if (inferred.timing(id) == Timing::kDynamic) return "its shapes depend on the data";
    if (!outline.is_opaque(id) && !inferred.can_delegate(id)) return "it reads state";
    return rules.refusal_for({graph, id, outline.is_opaque(id) ? nullptr : &inferred});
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
  if (rules.cautions_for) add_cautions(delegation, graph, rules);
  return delegation;
}

std::set<NodeId> Delegation::taken() const {
  std::set<NodeId> all;
  for (const std::vector<NodeId>& nodes : partitions) all.insert(nodes.begin(), nodes.end());
  return all;
}

}  // namespace pare
