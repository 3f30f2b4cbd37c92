#pragma once

#include <vector>

#include "pruning/allocation.h"
#include "pruning/factored_layers.h"
#include "pruning/pace.h"

namespace pare {

// Pruning that refits layer after layer to the dense model. Under a deadline it takes fewer views
// and steps, and when the last deadline of all has passed, it leaves layers to magnitude.
class OneShot {
 public:
  // Weighs the layers' channels. The model, the layers, the pattern and the pace must outlive this.
  // With `extra_multiplies`, layers may be factored: see `factor_widths`.
  OneShot(const Model& dense, const std::vector<PrunableLayer>& layers, const Pattern& pattern,
          std::optional<double> extra_multiplies, const Samples& samples, const Pace& pace,
          uint64_t seed, int threads, Deadline deadline);

  // For each layer. Those that the deadline did not reach have no curve. They count on factors if
  // those can be found by the `end` of all work.
  std::vector<Sensitivity> sensitivities(Deadline deadline, Deadline end) const;
  // Prunes a `part` of the layers, which are still the dense model's. It aims at `deadline`, and
  // refits until `last`.
  void prune(Model& model, FactoredLayers& factored, Band part, const std::vector<int64_t>& zeros,
             Deadline deadline, Deadline last) const;
  // About what `prune` takes for that part, in seconds. Zero without a deadline.
  struct Work {
    double without_factors = 0;
    double per_factor_step = 0;

    double with(int factor_steps) const { return without_factors + factor_steps * per_factor_step; }
  };
  Work work_of(Band part, const std::vector<int64_t>& zeros) const;
  // For a model whose classifier is still the dense one's: see `undo_shrinkage`.
  void correct_classifier(Model& model, Deadline deadline) const;
  // What that takes in full. Zero without a deadline.
  double seconds_for_classifier() const;

 private:
  std::vector<Band> refit_groups(Band part) const;
  double runs_per_view(Band part) const;
  // 0 if factors are not worth trying with that many zeros.
  int64_t factor_width(int64_t layer, int64_t zeros) const;
  Work solver_work(Band part, const std::vector<int64_t>& zeros) const;

  const Model& dense_;
  const std::vector<PrunableLayer>& layers_;
  const Pattern& pattern_;
  const Pace& pace_;
  int threads_;
  std::vector<int64_t> factor_widths_;
  Views views_;
  std::vector<Importance> importance_;
};

}  // namespace pare
