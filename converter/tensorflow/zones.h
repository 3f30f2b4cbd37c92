#pragma once

#include <map>
#include <vector>

#include "converter/tensorflow/graph_index.h"

namespace pare {

// TF1 spells loops and branches as Enter, Exit, Switch and Merge nodes in one flat graph. This
// recovers the nesting: each node lies in a zone, which is the whole graph, a loop or a branch.
class Zones {
 public:
  static constexpr int kOutermost = 0;

  struct Zone {
    int parent = -1;
    int depth = 0;
    bool is_loop = false;
    // A branch runs when its predicate has the value `side`.
    Port predicate;
    bool side = false;
    // A loop's nodes of these kinds.
    std::vector<int> enters;
    std::vector<int> merges;
    std::vector<int> exits;
    int condition = -1;
  };

  explicit Zones(const GraphIndex& graph);

  const Zone& operator[](int zone) const { return zones_[zone]; }
  int of_node(int node) const { return of_node_[node]; }
  // Differs from its node's zone for the outputs of a branch's Switch.
  int of_port(Port port) const;
  bool contains(int outer, int inner) const;

  bool is_branch_switch(int node) const { return branches_of_switch_.contains(node); }
  // For a Merge that ends a branch: its inputs for false and for true. Otherwise nothing.
  std::optional<std::array<Port, 2>> sides_of_merge(int node) const;

 private:
  int child(int parent, const std::string& frame, Port predicate, bool side);
  int place(int node, int innermost);

  const GraphIndex& graph_;
  std::vector<Zone> zones_ = {Zone()};
  std::vector<int> of_node_;
  std::map<std::tuple<int, std::string, Port, bool>, int> children_;
  std::map<int, std::array<int, 2>> branches_of_switch_;
};

// The nodes of the graph or of one function.
struct Body {
  template <typename Proto>
  explicit Body(Proto& proto) : graph(proto), zones(graph) {}
  GraphIndex graph;
  Zones zones;
};

}  // namespace pare
