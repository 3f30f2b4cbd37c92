#include "runtime/interpreter/delegate.h"

#include "runtime/base/stopwatch.h"

namespace pare {

void CompiledPartition::profile(std::span<NodeReport> reports) {
  const Stopwatch watch;
  run();
  reports.front().milliseconds = watch.milliseconds();
}

}  // namespace pare
