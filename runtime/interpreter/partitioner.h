#pragma once

#include <vector>

#include "runtime/interpreter/delegate.h"

namespace pare {

// A node's owner is the index of a delegate, or one of these.
inline constexpr int kReferenceOwner = -1;
inline constexpr int kRunsAtLoad = -2;

struct OwnedPartition {
  int owner;
  Partition partition;
};

// Orders the nodes into steps. Each reference node is a step, and they keep their order; a
// delegate's step takes all of its nodes that can run by then.
std::vector<OwnedPartition> partition_graph(const GraphView& graph, const std::vector<int>& owners,
                                            const std::vector<Fusion>& fusions = {});

}  // namespace pare
