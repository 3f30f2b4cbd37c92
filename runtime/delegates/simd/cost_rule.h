#pragma once

#include "runtime/delegates/simd/lowering.h"

namespace pare::simd {

// Of nodes that the kernels can run, those that are expected to run sooner on `rival`, or on the
// reference where it refuses them, once the changes of layout are counted. Nothing is timed.
std::vector<NodeId> better_left_to(Delegate& rival, const Wiring& wiring, const Kernels& kernels,
                                   std::span<const NodeId> nodes);

}  // namespace pare::simd
