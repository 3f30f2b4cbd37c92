#pragma once

#include "graph/ops.h"

// An input whose first size the source leaves unknown is lowered with that size dynamic. Stock lets
// any input be resized, so taking it as 1 from the start would give wrong numbers at other sizes.
namespace pare {

// Whether only the first size of `x` is dynamic, and it is that of one of the graph's inputs.
bool has_rows_of_an_input(Wire x);

// The same as `reshape`. It also sees that [shape(x)[0], -1] keeps the rows, and so needs no
// arithmetic on sizes.
Wire reshape_keeping_rows(Wire x, Wire shape);

// The graph with 1 for its inputs' first sizes, if it treats every row alike, so that it stays
// right when it is resized. Fixed shapes are what delegates and the rewrites do best on.
std::optional<Subgraph> with_first_size_of_one(const Subgraph& graph);

}  // namespace pare
