#pragma once

#include <optional>

#include "pruning/factoring.h"
#include "pruning/refit_rows.h"

namespace pare {

// The solver's steps for a whole layer. Five times as many gain nothing.
inline constexpr int kRefitSteps = 120;

// Prunes layers of a model in the order in which they run, and fits the weights that remain, and
// the bias, so that on the inputs that a layer now gets it gives what it gives in the dense model.
// That also makes up for part of the error of the layers before it.
class Refitter {
 public:
  // Both models must outlive this, which is for about `layer_count` layers.
  Refitter(Model& model, const Model& dense, const Views& views, size_t layer_count, int threads);

  struct Goal {
    int64_t zeros;
    // If not 0, the layer may become two factors of this width.
    int64_t factor_width = 0;
  };
  // If the fit does not beat pruning by magnitude on samples that it did not see, the layer is
  // pruned by magnitude. LayerRows must suit the layer. The solver skips steps to meet the
  // deadline. If factors do clearly better, the layer gets their product, and they are returned.
  std::optional<Factors> prune(const PrunableLayer& layer, const Importance& importance,
                               const Pattern& pattern, Goal goal, Deadline deadline);

 private:
  Model& model_;
  int threads_;
  size_t sample_count_;
  RefitRows rows_;
};

void prune_by_magnitude(Model& model, const PrunableLayer& layer, const Pattern& pattern,
                        int64_t zeros);

}  // namespace pare
