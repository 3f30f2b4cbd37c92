#include "tools/report/hexagon_placement.h"

#include <algorithm>
#include <numeric>

#include "graph/targets/stock_hexagon.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "runtime/delegates/hexagon/lowering/nodes.h"
#include "runtime/interpreter/inferred_graph.h"
#include "runtime/interpreter/partitioner.h"
#include "runtime/ops/multiplies.h"
#include "runtime/ops/registry.h"

namespace pare {
namespace {

constexpr int kDspOwner = 0;

// Nothing is run here, so an op that Pare lacks, or one that calls subgraphs, need not be an error.
// In a copy of the graph these become one custom op, whose outputs are as the file declares them.
class Outline {
 public:
  explicit Outline(Subgraph graph) : graph_(std::move(graph)) {
    for (Node& node : graph_.nodes) {
      if (find_op(node) && node.op != Op::WHILE && node.op != Op::IF) continue;
      node.op = Op::CUSTOM;
      node.custom_name = kName;
    }
  }

  InferredGraph infer() const { return {graph_, {}, ops_, nullptr}; }
  bool is_opaque(NodeId node) const { return graph_.nodes[node].custom_name == kName; }

 private:
  static constexpr std::string_view kName = "PareOpaque";

  void declare_outputs(const OpContext& context) const {
    for (size_t i = 0; i < context.outputs.size(); ++i)
      context.out(i).shape = graph_.tensors[context.node->outputs[i]].shape;
  }

  Subgraph graph_;
  std::vector<OpDef> ops_ = {
      {Op::CUSTOM, std::bind_front(&Outline::declare_outputs, this), nullptr, 0, kName}};
};

}  // namespace

HexagonPlacement::HexagonPlacement(const Model& model, HexagonTarget target)
    : graph_(model.main()), target_(target) {
  const Outline outline(graph_);
  const InferredGraph inferred = outline.infer();
  const auto refusal_for = [&](NodeId id) -> Refusal {
    if (inferred.timing(id) == Timing::kDynamic) return "its shapes depend on the data";
    if (target.is_stock) return stock_hexagon::refusal_for(graph_, graph_.nodes[id]);
    if (outline.is_opaque(id)) return "the DSP has no kernel for " + op_name(graph_.nodes[id]);
    return hexagon::refusal_for(inferred, id);
  };
  std::vector<int> owners(graph_.nodes.size(), kDspOwner);
  for (NodeId id = 0; id < std::ssize(owners); ++id) {
    if (!target.is_stock && inferred.timing(id) == Timing::kAtLoad) {
      owners[id] = kRunsAtLoad;
    } else if (Refusal refusal = refusal_for(id)) {
      owners[id] = kReferenceOwner;
      off_dsp_.push_back({id, std::move(*refusal)});
    }
  }
  for (OwnedPartition& step : partition_graph(inferred, owners)) {
    if (step.owner == kDspOwner) partitions_.push_back(std::move(step.partition.nodes));
  }
  if (!target.is_stock) return;
  drop_lesser_partitions();
  for (const std::vector<NodeId>& nodes : partitions_) {
    for (const NodeId id : nodes) {
      for (std::string& text : stock_hexagon::cautions_for(graph_, graph_.nodes[id]))
        cautions_.push_back({id, std::move(text)});
      changes_results_ |= stock_hexagon::changes_results(graph_, graph_.nodes[id]);
    }
  }
}

void HexagonPlacement::drop_lesser_partitions() {
  using stock_hexagon::kFewestNodes;
  using stock_hexagon::kMostPartitions;
  std::vector<size_t> by_size(partitions_.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater(),
                           [&](size_t i) { return partitions_[i].size(); });
  for (size_t rank = 0; rank < by_size.size(); ++rank) {
    std::vector<NodeId>& nodes = partitions_[by_size[rank]];
    if (rank < kMostPartitions && nodes.size() >= kFewestNodes) continue;
    const std::string rule =
        nodes.size() < kFewestNodes
            ? fmt::format("the stock delegate takes no partition of under {} nodes", kFewestNodes)
            : fmt::format("the stock delegate takes only the {} largest partitions",
                          kMostPartitions);
    for (const NodeId id : std::exchange(nodes, {})) off_dsp_.push_back({id, rule});
  }
  std::erase(partitions_, std::vector<NodeId>());
  std::ranges::sort(off_dsp_, {}, &Remark::node);
}

int64_t HexagonPlacement::multiplies_in(const std::vector<NodeId>& nodes) const {
  int64_t total = 0;
  for (const NodeId id : nodes) total += multiplies_of(graph_, graph_.nodes[id]);
  return total;
}

std::set<NodeId> HexagonPlacement::on_dsp() const {
  std::set<NodeId> all;
  for (const std::vector<NodeId>& nodes : partitions_) all.insert(nodes.begin(), nodes.end());
  return all;
}

double HexagonPlacement::share_on_dsp() const {
  double on = 0;
  double off = 0;
  for (const std::vector<NodeId>& nodes : partitions_)
    on += static_cast<double>(multiplies_in(nodes));
  for (const Remark& remark : off_dsp_) off += static_cast<double>(multiplies_in({remark.node}));
  return off > 0 ? on / (on + off) : partitions_.empty() ? 0 : 1;
}

// TensorFlow's converter names a fused node after all of its parts, with semicolons between.
std::string HexagonPlacement::describe(NodeId node) const {
  const std::string name = graph_.name_of(graph_.nodes[node]);
  return fmt::format("{} '{}'", op_name(graph_.nodes[node]), name.substr(0, name.find(';')));
}

std::vector<std::string> HexagonPlacement::lines_of(const std::vector<Remark>& remarks) const {
  std::vector<std::string> lines;
  for (const auto& [node, text] : remarks) lines.push_back(describe(node) + ": " + text);
  return lines;
}

Json HexagonPlacement::to_json() const {
  Json partitions = Json::array();
  for (const std::vector<NodeId>& nodes : partitions_)
    partitions.push_back({{"nodes", nodes}, {"multiplies", multiplies_in(nodes)}});
  const auto list = [&](const std::vector<Remark>& remarks, const char* key) {
    Json entries = Json::array();
    for (const auto& [id, text] : remarks) {
      const Node& node = graph_.nodes[id];
      entries.push_back(
          {{"node", id}, {"op", op_name(node)}, {"name", graph_.name_of(node)}, {key, text}});
    }
    return entries;
  };
  return {{"target", target_.name()},
          {"qualifies", qualifies()},
          {"nodes", on_dsp().size() + off_dsp_.size()},
          {"nodes_on_dsp", on_dsp().size()},
          {"multiply_share_on_dsp", share_on_dsp()},
          {"partitions", partitions},
          {"on_cpu", list(off_dsp_, "rule")},
          {"warnings", list(cautions_, "warning")}};
}

void HexagonPlacement::print() const {
  print_line(fmt::format(
      "{}: {} of {} nodes and {} of the multiplies on the DSP, in {} partition{}", target_.name(),
      on_dsp().size(), on_dsp().size() + off_dsp_.size(), format_percent(share_on_dsp()),
      partitions_.size(), partitions_.size() == 1 ? "" : "s"));
  if (!partitions_.empty()) {
    Table table({"partition", "nodes", "multiplies", "first", "last"});
    for (size_t i = 0; i < partitions_.size(); ++i) {
      const std::vector<NodeId>& nodes = partitions_[i];
      table.add_row({std::to_string(i), std::to_string(nodes.size()),
                     std::to_string(multiplies_in(nodes)), describe(nodes.front()),
                     describe(nodes.back())});
    }
    print_line();
    table.print();
  }
  if (!off_dsp_.empty()) print_line("\nOn the CPU:\n  " + join(lines_of(off_dsp_), "\n  "));
  if (!cautions_.empty()) print_line("\nWarnings:\n  " + join(lines_of(cautions_), "\n  "));
}

void HexagonPlacement::warn() const {
  constexpr size_t kMostListed = 5;
  if (is_whole()) return;
  log_warning("{} node(s) will stay on the CPU, as `pare inspect --target {}` explains:\n  {}",
              off_dsp_.size(), target_.name(), join(lines_of(off_dsp_), "\n  ", kMostListed));
}

}  // namespace pare
