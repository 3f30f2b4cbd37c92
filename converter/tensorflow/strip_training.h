#pragma once

#include <string>
#include <vector>

#include "schema/graph.pb.h"

namespace pare {

// Gives RefSwitch, RefEnter and their like the plain ops' names, since no variable stays a
// reference.
void drop_references(tf::GraphDef& graph);

// Leaves only the nodes and functions that `outputs` need. Branches on a constant go, and so does
// all that only control edges lead to, such as asserts and moving-average updates. The nodes named
// by `also_kept` stay whether they are needed or not.
void strip_training(tf::GraphDef& graph, const std::vector<std::string>& outputs,
                    const std::vector<std::string>& also_kept);

}  // namespace pare
