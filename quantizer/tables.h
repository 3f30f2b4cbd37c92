#pragma once

#include "runtime/model/model.h"

// Embedding tables whose rows are read as floats.
namespace pare {

// Whether the node picks rows from a constant matrix, and those are long enough for a scale each.
bool looks_up_rows(const Subgraph& graph, const Node& node);

// Such a table is stored behind a DEQUANTIZE, which stock would run on all of it. This puts an
// EMBEDDING_LOOKUP in the place of both nodes, which reads only the rows that it needs. It also
// tidies.
void look_up_packed_tables(Model& model);

}  // namespace pare
