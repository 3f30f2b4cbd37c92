#pragma once

#include "runtime/interpreter/delegate.h"

// The rules of TFLite's own Hexagon delegate, as its source has them. Pare does not run it.
namespace pare::stock_hexagon {

// By default it keeps only its largest partitions, and none that are very small.
inline constexpr size_t kMostPartitions = 4;
inline constexpr size_t kFewestNodes = 2;

// The rule that the node breaks, if any.
Refusal refusal_for(const Subgraph& graph, const Node& node);

// For a node that it takes: what may go wrong all the same.
std::vector<std::string> cautions_for(const Subgraph& graph, const Node& node);

// Whether the delegate takes the node, but computes something else. One of the cautions says why.
bool changes_results(const Subgraph& graph, const Node& node);

}  // namespace pare::stock_hexagon
