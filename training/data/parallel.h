#pragma once

#include <cstddef>
#include <functional>

namespace pare {

// Calls task(index, worker) for each index below `count`, and waits. Worker w takes w, w + threads
// and so on, so sums kept per worker are the same on every run. Worker 0 is the calling thread.
// If a task throws, later indices are dropped and the exception of the lowest index is rethrown.
void parallel_for(size_t count, int threads, const std::function<void(size_t, int)>& task);

}  // namespace pare
