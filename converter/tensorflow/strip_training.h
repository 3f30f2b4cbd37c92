#pragma once

#include <string>
#include <vector>

#include "schema/graph.pb.h"

namespace pare {

// Gives RefSwitch, RefEnter and their like the plain ops' names, since no variable stays a
// reference.
void drop_references(tf::GraphDef& graph);

// Leaves only the nodes and functions that `outputs` need. Branches on a constant go, and so do
// asserts and moving-average updates. Fails if the outputs rely on any other change of a variable.
// The nodes named by `also_kept` stay whether they are needed or not.
void strip_training(tf::GraphDef& graph, const std::vector<std::string>& outputs,
                    const std::vector<std::string>& also_kept);

// Whether the node changes a variable in a way that inference may depend on: not statistics or a
// step counter. `variable` is the name of what it changes.
bool keeps_state(const tf::NodeDef& node, const std::string& variable);

}  // namespace pare
