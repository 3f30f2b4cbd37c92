#pragma once

#include "runtime/ops/op.h"

namespace pare {

// Fills a tensor with the stored value that stands for zero.
void fill_with_zero(const Value& value);

}  // namespace pare
