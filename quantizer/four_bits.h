#pragma once

#include "quantizer/placement.h"

namespace pare {

// Of the nodes that ask for 4 bits, gives 8 to those that stock cannot run so, and to those that
// would lose much and save little. Takes the block from those that cannot have one.
void settle_4_bits(const Subgraph& graph, std::vector<Placed>& nodes);

}  // namespace pare
