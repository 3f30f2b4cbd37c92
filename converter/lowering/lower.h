#pragma once

#include <map>
#include <string>
#include <vector>

#include "converter/building/initializer.h"
#include "converter/tensorflow/freeze.h"
#include "runtime/model/model.h"

namespace pare {

// The graph in TFLite's ops, node for node, with constants folded and nothing else improved.
Model lower(FrozenGraph frozen, bool allow_custom_ops, Initializer& initializer);

// The names of the nodes of each op, in the graph and in what its functions return.
std::map<std::string, std::vector<std::string>> nodes_by_op(tf::GraphDef& graph);
// The same, for the ops that Pare cannot convert.
std::map<std::string, std::vector<std::string>> unsupported_ops(tf::GraphDef& graph);

}  // namespace pare
