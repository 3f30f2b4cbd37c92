#pragma once

#include <utility>

#include "pruning/layer_rows.h"
#include "pruning/watcher.h"

namespace pare {

// Collects the rows for refitting layers, in the order in which they run: the inputs that a layer
// gets in the changed model, and what it gives in the dense one.
class RefitRows {
 public:
  // Both models must outlive this, which is for about `layer_count` layers. The first views are for
  // fitting, and the second for judging the fit.
  RefitRows(const Model& model, const Model& dense, const std::pair<Views, Views>& views,
            size_t layer_count, int threads);

  // As many as are `wanted`, if the views have them and they fit in memory.
  LayerRows for_fitting(const PrunableLayer& layer, int64_t wanted, bool in_windows = false);
  LayerRows for_judging(const PrunableLayer& layer);

 private:
  // Both models on the same views.
  struct Watchers {
    Watcher changed;
    Watcher dense;
  };

  Watchers fitting_;
  Watchers judging_;
};

}  // namespace pare
