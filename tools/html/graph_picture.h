#pragma once

#include <string>
#include <vector>

#include "runtime/model/model.h"

namespace pare {

struct PaintedNode {
  NodeId node;
  // A CSS colour.
  std::string colour;
};

// An SVG of the inputs, these nodes and the outputs, from top to bottom. Each node must follow
// those whose results it reads.
std::string draw_graph(const Subgraph& graph, const std::vector<PaintedNode>& nodes);

}  // namespace pare
