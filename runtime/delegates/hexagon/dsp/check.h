#pragma once

#include "runtime/delegates/hexagon/plan.h"

namespace pare::hexagon {

using Spaces = fastrpc::Buffer[kSpaceCount];

// Whether the table is aligned, and lies inside the plan.
bool is_in_plan(Table table, uint32_t alignment, const Spaces& spaces);

// Whether running the instruction stays inside the spaces, writes only to those that may be
// written, and makes no misaligned access. The spaces themselves must be aligned.
bool is_safe(const Instruction& instruction, const Spaces& spaces);

}  // namespace pare::hexagon
