#pragma once

#include "converter/lowering/program.h"

namespace pare {

// One pass through a body, or through one loop or branch in it. Lowers nodes when they are asked
// for, so what the results do not need is never looked at.
class Scope {
 public:
  Scope(Program& program, Frame& frame, const Body& body, int zone = Zones::kOutermost,
        Scope* parent = nullptr);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { --program_.open_scopes_; }

  void bind(int node, const Symbol& value) { values_[node] = {frame_.import(value)}; }
  Symbol evaluate(Port port);
  // Lowers all nodes that use a variable among the arguments, in the order of their control edges.
  void run_state_ops(const Symbols& arguments);

 private:
  bool owns(int node) const { return zones_.contains(zone_, zones_.of_node(node)); }
  void lower_with_needs(int root);
  std::vector<Port> needs(int node);
  std::vector<int> merges_with(int merge) const;
  void lower(int node);
  Symbols lower_op(int node);
  Symbols lower_call(const Call& call, int node);
  void lower_merge(int node);
  void lower_exit(int node);
  // Names new tensors after the node that made them.
  void name_results(int node, TensorId first_new);

  Program& program_;
  Frame& frame_;
  const Body& body_;
  const GraphIndex& graph_;
  const Zones& zones_;
  int zone_;
  Scope* parent_;
  std::unordered_map<int, Symbols> values_;
};

}  // namespace pare
