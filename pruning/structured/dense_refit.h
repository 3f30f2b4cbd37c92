#pragma once

#include <vector>

#include "pruning/refit_rows.h"

namespace pare {

// Refits layers, in the order in which they run, so that on the inputs that they now get they give
// what they give in the dense model. An input whose weights are all zero stays unread.
class DenseRefitter {
 public:
  // Both models must outlive this, which is for about `layer_count` layers.
  DenseRefitter(Model& model, const Model& dense, const Views& views, size_t layer_count,
                int threads);

  // By ridge regression towards the present weights, which stay unless the fit does better on
  // views that it did not see.
  void refit(const PrunableLayer& layer);

 private:
  Model& model_;
  int threads_;
  RefitRows rows_;
};

}  // namespace pare
