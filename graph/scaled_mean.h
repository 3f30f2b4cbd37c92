#pragma once

#include "graph/builder.h"

namespace pare {

// The result of a SUM as a mean times the count, for kernels that have only the mean. Absent if the
// count is not known.
Wire as_scaled_mean(Wire sum);

}  // namespace pare
