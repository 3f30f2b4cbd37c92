#pragma once

#include "runtime/model/model.h"

// A RESHAPE's sizes are a constant, or are packed or joined from parts of which some are.
namespace pare {

// Whether the size of that axis is such a constant.
bool can_set_reshape_size(const Subgraph& graph, const std::vector<NodeId>& producers,
                          const Node& reshape, int axis);

// Makes a RESHAPE, or a SQUEEZE to a static shape, ask for the size that its output now has along
// the axis. Adds tensors, and returns the nodes that must run before it.
std::vector<Node> set_reshape_size(Subgraph& graph, const std::vector<NodeId>& producers,
                                   Node& reshape, int axis);

}  // namespace pare
