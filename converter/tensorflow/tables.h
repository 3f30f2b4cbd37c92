#pragma once

#include "converter/tensorflow/source_file.h"

namespace pare {

// An op of Pare's own, whose two inputs are a table's keys and values. If Pare could not work those
// out, it has none, and its attribute "problem" says why.
inline constexpr std::string_view kConstantTableOp = "ConstantTable";

// Puts such a node in the place of each table that an initializer fills. Call before the graph is
// cut, which drops the initializers.
void freeze_tables(Source& source);

}  // namespace pare
