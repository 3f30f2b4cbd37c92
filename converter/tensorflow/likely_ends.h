#pragma once

#include <vector>

#include "converter/tensorflow/graph_index.h"

namespace pare {

// What a user most likely wants computed: results that depend on the data, and that nothing reads
// but training, saving and summary nodes. In the graph's order.
std::vector<Port> likely_outputs(const GraphIndex& graph);

// Whether a placeholder looks like a training switch or a dropout rate, and so wants a --set. Gives
// the value that inference uses.
std::optional<std::string> inference_value(const tf::NodeDef& placeholder);

}  // namespace pare
