#pragma once

#include <string>
#include <vector>

#include "runtime/base/buffer.h"

namespace pare {

// A million names, of 64 bytes each.
inline constexpr size_t kMostClassNameBytes = 64 << 20;

// A text file with a name on each line, in the order of the classes. Blank lines are passed over.
// If the lines start with the numbers from 0, in any order, those give the order.
std::vector<std::string> parse_class_names(const Buffer& file);

}  // namespace pare
