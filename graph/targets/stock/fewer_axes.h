#pragma once

#include "graph/ops.h"

namespace pare {

// If a node has more axes than stock LiteRT runs it at, or broadcasts over, puts nodes of lower
// rank in its place. Fails if there is no way.
void fit_axes(Builder& builder, NodeId id);

}  // namespace pare
