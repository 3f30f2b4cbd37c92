#pragma once

#include "graph/targets/target.h"
#include "tools/report/output.h"

namespace pare {

// Words what a target's delegate would take of a model.
class DelegationReport {
 public:
  // The target must take every signature. If there are several, nodes count through them all.
  DelegationReport(const Model& model, const Target& target);

  bool qualifies() const { return delegation_.qualifies(); }
  Json to_json() const;
  void print() const;
  // Logs the nodes that stay on the CPU, if there are any, and the arena.
  void warn() const;

 private:
  using Remark = Delegation::Remark;

  int64_t multiplies_in(const std::vector<NodeId>& nodes) const;
  double share_on_device() const;
  std::string describe(NodeId node) const;
  std::string describe_arena() const;
  void print_partitions() const;
  std::vector<std::string> lines_of(const std::vector<Remark>& remarks) const;

  Model whole_;
  const Subgraph& graph_;
  const Target& target_;
  Delegation delegation_;
  // Only for a model that the target runs.
  std::optional<Arena> arena_;
};

}  // namespace pare
