#pragma once

#include <memory>

#include "runtime/interpreter/delegate.h"
#include "runtime/interpreter/thread_pool.h"

namespace pare {

// Those that this CPU has kernels for, best first, such as "avx512-vnni". Empty below SSE4.
std::vector<std::string> simd_instruction_sets();

struct SimdOptions {
  // One of simd_instruction_sets(), or empty for the best.
  std::string instruction_set;
  // If set, this is XNNPACK, and keeps the regions that it is expected to run sooner.
  std::shared_ptr<Delegate> rival;
};

// Pare's own CPU kernels. Fails if the CPU lacks the instruction set.
std::shared_ptr<Delegate> make_simd_delegate(std::shared_ptr<ThreadPool> pool,
                                             SimdOptions options = {});

}  // namespace pare
