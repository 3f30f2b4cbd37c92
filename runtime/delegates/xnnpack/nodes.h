#pragma once

#include <functional>

#include "runtime/delegates/xnnpack/subgraph_builder.h"

namespace pare::xnnpack {

using Definition = std::function<xnn_status(SubgraphBuilder&)>;

// How to add a node to an XNNPACK subgraph. Fails with the reason if XNNPACK cannot run it.
Definition plan_node(const GraphView& graph, NodeId node);

}  // namespace pare::xnnpack
