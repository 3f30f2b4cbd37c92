#pragma once

#include "graph/rewrite.h"

namespace pare {

// The side of the largest window that the stock delegate's MAX_POOL_2D takes with SAME padding.
inline constexpr int32_t kLargestPaddedStockPool = 12;

// Forms that cost nothing. Pare's delegate gets them too, so that a file suits both.
std::vector<Rewrite> hexagon_rewrites();
// Those, and forms that cost time or precision, for ops that only Pare's delegate takes as they
// are.
std::vector<Rewrite> stock_hexagon_rewrites();

}  // namespace pare
