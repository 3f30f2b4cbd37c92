#pragma once

#include "runtime/delegates/opencl/plan.h"

namespace pare::opencl {

// `largest_buffer` is the device's limit, in bytes.
Refusal refusal_for(const GraphView& graph, NodeId node, size_t largest_buffer);
Plan make_plan(const GraphView& graph, const Partition& partition, size_t largest_buffer);

}  // namespace pare::opencl
