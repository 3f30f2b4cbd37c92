#pragma once

#include "runtime/model/model.h"

namespace pare {

// The lowest version of the node's op that covers its types and options. Runtimes refuse versions
// newer than they know, so a higher one would shut out old devices for nothing.
int32_t lowest_version(const Subgraph& graph, const Node& node);

}  // namespace pare
