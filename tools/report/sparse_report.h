#pragma once

#include "graph/targets/target.h"
#include "tools/report/output.h"

// Words whether a target's sparse kernels would take a graph.
namespace pare {

Json to_json(const Subgraph& graph, const SparseVerdict& verdict, const Target& target);
void print_verdict(const Subgraph& graph, const SparseVerdict& verdict);

}  // namespace pare
