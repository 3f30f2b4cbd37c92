#pragma once

#include "training/data/label_table.h"

namespace pare {

// The class of each row of the table: an index, a name, or the place of the 1 in one-hot columns.
// They are in the column `given`, or else where the header or the cells say. Fails if several
// columns could be meant.
Labels read_classes(const LabelTable& table, const std::string& given);

}  // namespace pare
