#pragma once

#include <vector>

#include "pruning/watcher.h"

namespace pare {

// Refits layers, in the order in which they run, so that on the inputs that they now get they give
// what they give in the dense model. An input whose weights are all zero stays unread.
class DenseRefitter {
 public:
  // Both models must outlive this, which is for about `layer_count` layers.
  DenseRefitter(Model& model, const Model& dense, const std::pair<Views, Views>& views,
                size_t layer_count, int threads);

  // By ridge regression towards the present weights, which stay unless the fit does better on the
  // second views.
  void refit(const PrunableLayer& layer);

 private:
  Model& model_;
  Watcher fitting_;
  Watcher fitting_dense_;
  Watcher judging_;
  Watcher judging_dense_;
};

}  // namespace pare
