#include "pruning/pace.h"

#include <cmath>

#include "runtime/base/stopwatch.h"
#include "training/data/parallel.h"
#include "training/probe.h"

namespace pare {
namespace {

double seconds_per_multiply(int threads) {
  constexpr int64_t kSide = 512;
  constexpr int kTries = 3;
  const Matrix square(kSide, kSide);
  double best = INFINITY;
  for (int i = 0; i < kTries; ++i) {
    const Stopwatch watch;
    product(square.view(), square.view(), threads);
    best = std::min(best, watch.milliseconds() / 1000);
  }
  return best / (kSide * kSide * kSide);
}

}  // namespace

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
  seconds_per_multiply_ = seconds_per_multiply(threads);
}

Views Pace::affordable(const Views& views, double runs_per_view, Deadline deadline) const {
  if (seconds_for(runs_per_view * static_cast<double>(views.size())) <= deadline.seconds_left())
    return views;
  const auto count = static_cast<size_t>(deadline.seconds_left() / seconds_for(runs_per_view));
  return views.at_most(std::max(count, kFewestViewsToMeasure));
}

}  // namespace pare
