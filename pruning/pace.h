#pragma once

#include "pruning/views.h"
#include "training/data/deadline.h"

namespace pare {

// How fast this machine runs a model, for fitting work into a deadline.
class Pace {
 public:
  // Times a few samples, unless no deadline is set.
  Pace(const Model& model, const Samples& samples, int threads, Deadline deadline);

  // For reading and running this many samples, on all threads. Zero without a deadline.
  double seconds_for(double runs) const { return runs * seconds_per_run_; }
  // For this many multiplies in products of matrices, on all threads. Zero without a deadline.
  double seconds_for_products(double multiplies) const {
    return multiplies * seconds_per_multiply_;
  }
  // As many of the views as can each be run this often by the deadline, but enough to measure on.
  Views affordable(const Views& views, double runs_per_view, Deadline deadline) const;

 private:
  double seconds_per_run_ = 0;
  double seconds_per_multiply_ = 0;
};

}  // namespace pare
