#pragma once

#include <map>

#include "graph/targets/xnnpack/windows.h"

namespace pare {

// A graph in which some nodes have the form that XNNPACK needs.
struct XnnpackForms {
  Subgraph graph;
  // For each of its nodes, the one of the source that it stands for.
  std::vector<NodeId> origins;
  // One line for each change that a user would notice.
  std::vector<std::string> changes;

  // Rewrites the nodes in `wanted`. Mirrored ones must make up whole regions.
  static XnnpackForms of(const Subgraph& source, const std::map<NodeId, Mirroring>& wanted);
};

// Whether the node has a form that works on the mirror image. Convolutions are left to
// `place_filter`.
bool can_mirror(const Subgraph& graph, const Node& node);

}  // namespace pare
