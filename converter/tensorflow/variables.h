#pragma once

#include <map>
#include <string>
#include <vector>

#include "converter/source_options.h"
#include "converter/tensorflow/checkpoint.h"
#include "converter/tensorflow/graph_index.h"

namespace pare {

// Where a graph's own restore ops would read a variable from.
struct RestoreSource {
  std::string key;
  // Empty unless the variable is one part of a partitioned one.
  Region region;
};
// By the variable's node name. A graph with several savers has several.
using RestoreSources = std::multimap<std::string, RestoreSource>;

// Call before the saver's nodes are pruned.
RestoreSources find_restore_sources(tf::GraphDef& graph, const GraphIndex& index);

// Turns the variables into Const nodes. Fails with all that are missing or of the wrong shape.
void freeze_variables(tf::GraphDef& graph, const RestoreSources& sources,
                      const Checkpoint& checkpoint, const SourceOptions& options);

}  // namespace pare
