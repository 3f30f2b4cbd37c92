#pragma once

#include <optional>
#include <string>

#include "schema/meta_graph.pb.h"

// What a node's op gives. A graph does not say: that is in the definitions of the ops.
namespace pare {

// Writes into the nodes what only the source's list of ops, or its library, knows: the attributes
// that were left out for having their defaults, and the outputs of ops that are not TensorFlow's.
void complete_nodes(tf::MetaGraphDef& meta);

// Whether the op is one of TensorFlow's own, and has outputs.
bool is_listed_op(const std::string& op);

// DT_INVALID if the op is unknown, or has no such output.
tf::DataType output_type(const tf::NodeDef& node, int output);

// Functions name an output by its argument and a place within that. This gives the number of the
// argument's first output, or nothing if the op is unknown or has no such argument.
std::optional<int> first_output_of(const tf::NodeDef& node, const std::string& argument);

// The type that a node expects of one of its inputs, for the commonest ops. Otherwise DT_INVALID.
tf::DataType input_type(const tf::NodeDef& node, int input);

}  // namespace pare
