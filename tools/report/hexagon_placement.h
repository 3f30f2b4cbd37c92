#pragma once

#include <set>

#include "graph/targets/hexagon_rewrites.h"
#include "tools/report/output.h"

namespace pare {

// What a Hexagon delegate would take of a model. Working that out needs no DSP and no emulator.
class HexagonPlacement {
 public:
  // `model` must outlive this.
  HexagonPlacement(const Model& model, HexagonTarget target);

  bool is_whole() const { return off_dsp_.empty(); }
  // Whether the delegate takes it whole, and also computes what the CPU does.
  bool qualifies() const { return is_whole() && !changes_results_; }
  std::set<NodeId> on_dsp() const;
  Json to_json() const;
  void print() const;
  // Logs the nodes that stay on the CPU, if there are any.
  void warn() const;

 private:
  struct Remark {
    NodeId node;
    std::string text;
  };

  void drop_lesser_partitions();
  int64_t multiplies_in(const std::vector<NodeId>& nodes) const;
  double share_on_dsp() const;
  std::string describe(NodeId node) const;
  std::vector<std::string> lines_of(const std::vector<Remark>& remarks) const;

  const Subgraph& graph_;
  HexagonTarget target_;
  std::vector<std::vector<NodeId>> partitions_;
  // With the rule that each breaks.
  std::vector<Remark> off_dsp_;
  std::vector<Remark> cautions_;
  bool changes_results_ = false;
};

inline void warn_of_nodes_off_dsp(const Model& model, HexagonTarget target) {
  HexagonPlacement(model, target).warn();
}

}  // namespace pare
