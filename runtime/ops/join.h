#pragma once

#include <optional>

#include "runtime/ops/arithmetic.h"

namespace pare {

// How CONCATENATION and PACK rescale an 8-bit input; nothing if it is on the output's grid already.
std::optional<ByteTable> joining_table(const Value& input, const Value& output);

// The axis of the whole tensor along which CONCATENATION and PACK join, or SPLIT, SPLIT_V and
// UNPACK part.
int seam_axis(const OpContext& context);

}  // namespace pare
