#pragma once

#include "runtime/delegates/opencl/plan.h"
#include "runtime/ops/arithmetic.h"

// What a kernel does to its results before it stores them, which is where activations are fused.
namespace pare::opencl {

// The two arguments that tell a kernel where and how to store.
struct Target {
  Slot values;
  Slot finish;
};

// As the device sees it.
inline int zero_of(const Value& value) { return value.zero_point() + device_offset(value.type); }
inline Scale scale_of(Multiplier multiplier) { return {multiplier.mantissa, multiplier.shift}; }

// Stores results as they are.
Finish plain_finish();
// The node's fused activation. In 8 bits it is for results that are stored values already.
Finish activation_of(const OpContext& context);
// The same for results that count steps from the output's zero point.
Finish activation_of_steps(const OpContext& context);

void add_table(Finish& finish, const ByteTable& table, DataType from, DataType to);
// Makes `finish` do a node's work as well, if it can. Returns whether it did.
bool absorb(Finish& finish, const OpContext& context);

Target plain_target(PlanBuilder& plan, Slot values);
// For the node's output. The nodes after it that `finish` can absorb are fused, and the target is
// then the output of the last of them.
Target fused_target(PlanBuilder& plan, const OpContext& context, Finish finish);

}  // namespace pare::opencl
