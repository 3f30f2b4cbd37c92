#include "pruning/pace.h"

#include "runtime/base/stopwatch.h"
#include "training/data/parallel.h"
#include "training/probe.h"

namespace pare {

Pace::Pace(const Model& model, const Samples& samples, int threads, Deadline deadline) {
  if (!deadline.is_set()) return;
  constexpr size_t kRunsPerThread = 3;
  Probe probe(model, model.main().outputs, threads);
  const auto run = [&](size_t i, int worker) {
    probe.run(worker, samples.inputs(i % samples.size()));
  };
  parallel_for(threads, threads, run);  // the first run packs the weights
  const Stopwatch watch;
  parallel_for(kRunsPerThread * threads, threads, run);
  seconds_per_run_ = watch.milliseconds() / 1000 / static_cast<double>(kRunsPerThread * threads);
}

Views Pace::affordable(const Views& views, double runs_per_view, Deadline deadline) const {
  if (seconds_for(runs_per_view * static_cast<double>(views.size())) <= deadline.seconds_left())
    return views;
  const auto count = static_cast<size_t>(deadline.seconds_left() / seconds_for(runs_per_view));
  return views.at_most(std::max(count, kFewestViewsToMeasure));
}

}  // namespace pare
