#pragma once

#include "runtime/delegates/simd/kernels.h"
#include "runtime/ops/op.h"

// Estimates of what a node costs on the other CPU backends, in cycles on a core that starts two
// vector multiplications a cycle. They only rank backends, and `pare bench --profile` shows the
// times that they stand for.
namespace pare::simd {

double reference_cycles(const OpContext& context);
double xnnpack_cycles(const OpContext& context, const Kernels& kernels);

}  // namespace pare::simd
