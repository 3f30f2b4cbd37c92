#pragma once

#include <map>

#include "converter/tensorflow/cut.h"
#include "converter/tensorflow/source_file.h"

namespace pare {

// The part of a TensorFlow model between its inputs and outputs, with constants for its variables.
// A resource variable's readers still expect a handle: see `to_graph_def`.
struct FrozenGraph {
  tf::GraphDef graph;
  Ends ends;
  // The placeholders that are training flags or dropout rates, and what inference sets them to.
  std::map<std::string, std::string> inference_values;
};

// Cuts, and strips training leftovers, but leaves the variables. Enough to describe a model.
FrozenGraph select_graph(Source source, const SourceOptions& options);

// Fails if freezing would change what a run does, or if an option would have no effect.
FrozenGraph freeze(Source source, const SourceOptions& options);

// The bytes of a binary GraphDef that TensorFlow imports.
std::string to_graph_def(FrozenGraph frozen);

}  // namespace pare
