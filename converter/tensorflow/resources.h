#pragma once

#include "schema/graph.pb.h"

namespace pare {

// Once a resource variable is a Const, what took its handle must take its value. This rewrites the
// readers, and the types of the loops, branches and functions that pass the handle along.
// Writes to the variable go, so it must be no state.
void pass_values_for_resources(tf::GraphDef& graph);

}  // namespace pare
