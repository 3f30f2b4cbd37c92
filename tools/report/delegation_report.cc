#include "tools/report/delegation_report.h"

#include <algorithm>
#include <numeric>

#include "graph/signatures.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "runtime/ops/multiplies.h"

namespace pare {

DelegationReport::DelegationReport(const Model& model, const Target& target)
    : whole_(entry_graphs(model).size() > 1 ? join_signatures(model) : model),
      graph_(whole_.main()),
      target_(target),
      delegation_(Delegation::of(whole_, *target.delegate)) {
  if (target.arena_for && delegation_.refused.empty()) arena_ = target.arena_for(model);
}

int64_t DelegationReport::multiplies_in(const std::vector<NodeId>& nodes) const {
  int64_t total = 0;
  for (const NodeId id : nodes) total += multiplies_of(graph_, graph_.nodes[id]);
  return total;
}

double DelegationReport::share_on_device() const {
  double on = 0;
  double off = 0;
  for (const std::vector<NodeId>& nodes : delegation_.partitions)
    on += static_cast<double>(multiplies_in(nodes));
  for (const Remark& remark : delegation_.refused)
    off += static_cast<double>(multiplies_in({remark.node}));
  return off > 0 ? on / (on + off) : delegation_.partitions.empty() ? 0 : 1;
}

// TensorFlow's converter names a fused node after all of its parts, with semicolons between.
std::string DelegationReport::describe(NodeId node) const {
  const std::string name = graph_.name_of(graph_.nodes[node]);
  return fmt::format("{} '{}'", op_name(graph_.nodes[node]), name.substr(0, name.find(';')));
}

std::vector<std::string> DelegationReport::lines_of(const std::vector<Remark>& remarks) const {
  std::vector<std::string> lines;
  for (const Remark& remark : remarks) lines.push_back(describe(remark.node) + ": " + remark.text);
  return lines;
}

Json DelegationReport::to_json() const {
  const std::string device = lowercase(target_.delegate->device);
  Json partitions = Json::array();
  for (const std::vector<NodeId>& nodes : delegation_.partitions)
    partitions.push_back({{"nodes", nodes}, {"multiplies", multiplies_in(nodes)}});
  const auto list = [&](const std::vector<Remark>& remarks, const char* key) {
    Json entries = Json::array();
    for (const auto& [id, text, is_left_over] : remarks) {
      const Node& node = graph_.nodes[id];
      entries.push_back(
          {{"node", id}, {"op", op_name(node)}, {"name", graph_.name_of(node)}, {key, text}});
    }
    return entries;
  };
  std::vector<Remark> broken = delegation_.refused;
  std::erase_if(broken, std::mem_fn(&Remark::is_left_over));
  Json json = {{"target", target_.name},
               {"qualifies", qualifies()},
               {"nodes", delegation_.taken().size() + delegation_.refused.size()},
               {"nodes_on_" + device, delegation_.taken().size()},
               {"multiply_share_on_" + device, share_on_device()},
               {"partitions", partitions},
               {"refused", list(broken, "reason")},
               {"warnings", list(delegation_.cautions, "warning")}};
  if (!target_.delegate->stands_alone) json["on_cpu"] = list(delegation_.refused, "rule");
  if (target_.arena_for) {
    json["arena_bytes"] = arena_ ? Json(arena_->needed) : Json();
    json["arena_bytes_after_loading"] = arena_ ? Json(arena_->used) : Json();
  }
  return json;
}

std::string DelegationReport::describe_arena() const {
  if (!arena_) return "the arena's size is not known, as the model has custom ops";
  return fmt::format("it needs an arena of {} bytes{}", arena_->needed,
                     arena_->used < arena_->needed
                         ? fmt::format(", of which {} stay in use after loading", arena_->used)
                         : "");
}

void DelegationReport::print_partitions() const {
  print_line(fmt::format(
      "{}: {} of {} nodes and {} of the multiplies on the {}, in {} partition{}", target_.name,
      delegation_.taken().size(), delegation_.taken().size() + delegation_.refused.size(),
      format_percent(share_on_device()), target_.delegate->device, delegation_.partitions.size(),
      delegation_.partitions.size() == 1 ? "" : "s"));
  if (!delegation_.partitions.empty()) {
    Table table({"partition", "nodes", "multiplies", "first", "last"});
    for (size_t i = 0; i < delegation_.partitions.size(); ++i) {
      const std::vector<NodeId>& nodes = delegation_.partitions[i];
      table.add_row({std::to_string(i), std::to_string(nodes.size()),
                     std::to_string(multiplies_in(nodes)), describe(nodes.front()),
                     describe(nodes.back())});
    }
    print_line();
    table.print();
  }
}

void DelegationReport::print() const {
  const bool stands_alone = target_.delegate->stands_alone;
  const size_t refused = delegation_.refused.size();
  if (!stands_alone) {
    print_partitions();
  } else if (refused > 0) {
    print_line(fmt::format("{}: the model does not run, as {} of {} nodes are refused",
                           target_.name, refused, graph_.nodes.size()));
  } else {
    print_line(fmt::format("{}: the model runs, and {}", target_.name, describe_arena()));
  }
  if (refused > 0) {
    print_line(fmt::format("\n{}:\n  {}", stands_alone ? "Refused" : "On the CPU",
                           join(lines_of(delegation_.refused), "\n  ")));
  }
  if (!delegation_.cautions.empty())
    print_line("\nWarnings:\n  " + join(lines_of(delegation_.cautions), "\n  "));
  if (target_.tailoring && !qualifies()) {
    print_line(
        fmt::format("\n`pare convert --target {}` rewrites what it can of these.", target_.name));
  }
}

void DelegationReport::warn() const {
  constexpr size_t kMostListed = 5;
  if (arena_) log_info("{}", describe_arena());
  if (target_.tailoring && !delegation_.cautions.empty()) {
    log_warning("for {}, take note of:\n  {}", target_.name,
                join(lines_of(delegation_.cautions), "\n  ", kMostListed));
  }
  if (delegation_.refused.empty()) return;
  log_warning("{} node(s) will stay on the CPU, as `pare inspect --target {}` explains:\n  {}",
              delegation_.refused.size(), target_.name,
              join(lines_of(delegation_.refused), "\n  ", kMostListed));
}

}  // namespace pare
