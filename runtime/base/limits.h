#pragma once

#include <cstddef>
#include <cstdint>

// Bounds on what a file may ask for, so that a damaged one is refused and cannot exhaust memory.
namespace pare::limits {

// Both flatbuffers and protobuf address their contents with 31 bits.
inline constexpr size_t kModelBytes = (size_t{1} << 31) - 1;
inline constexpr size_t kTensorBytes = (size_t{1} << 31) - 1;
inline constexpr size_t kArenaBytes = size_t{3} << 30;
// Of results that a graph computes once, when it is loaded. Further ones are computed on each run.
inline constexpr size_t kPrecomputedBytes = size_t{1} << 30;
inline constexpr int kRank = 8;
inline constexpr size_t kNodes = 2'000'000;
// Of one node.
inline constexpr int kOutputs = 1 << 16;
// Of function calls, loops and branches inside each other.
inline constexpr int kNesting = 64;
inline constexpr int64_t kLoopIterations = 10'000'000;

}  // namespace pare::limits
