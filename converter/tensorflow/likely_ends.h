#pragma once

#include <vector>

#include "converter/tensorflow/graph_index.h"

namespace pare {

// What a user most likely wants computed: results that depend on the data, and that nothing reads
// but training, saving and summary nodes. In the graph's order.
std::vector<Port> likely_outputs(const GraphIndex& graph);

}  // namespace pare
