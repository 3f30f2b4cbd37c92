#pragma once

#include <vector>

#include "runtime/model/model.h"

// A body is a subgraph that a loop or a branch runs. It has constants of its own, of which some
// may be the same weights as another subgraph has.
namespace pare {

// The bodies of a WHILE or an IF. Their inputs are its last operands.
std::vector<int32_t> bodies_of(const Node& node);

struct NodePlace {
  int32_t graph;
  NodeId node;
};

// The nodes of the main graph, where each loop or branch is followed by the nodes of its bodies.
// A body that several nodes run comes once.
std::vector<NodePlace> nodes_with_bodies(const Model& model);

// Weights that several subgraphs have are stored once for as long as they stay equal. This gives
// all copies of each the same `shared_number`, above 0, by which tools can change them alike.
void number_shared_weights(Model& model);

}  // namespace pare
