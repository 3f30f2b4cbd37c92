#include "pruning/refit_rows.h"

#include <algorithm>

namespace pare {
namespace {

// The rows' inputs and targets take at most 640 MB.
constexpr int64_t kMostFloats = 160'000'000;
constexpr int64_t kJudgingRows = 4096;

}  // namespace

RefitRows::RefitRows(const Model& model, const Model& dense, const std::pair<Views, Views>& views,
                     size_t layer_count, int threads)
    : fitting_{{model, views.first, layer_count, threads},
               {dense, views.first, layer_count, threads}},
      judging_{{model, views.second, layer_count, threads},
               {dense, views.second, layer_count, threads}} {}

LayerRows RefitRows::for_fitting(const PrunableLayer& layer, int64_t wanted, bool in_windows) {
  const int64_t most = kMostFloats / (layer.layer.fan_in() + layer.layer.outputs());
  return LayerRows::collect(fitting_.changed, &fitting_.dense, layer, std::min(wanted, most),
                            in_windows);
}

LayerRows RefitRows::for_judging(const PrunableLayer& layer) {
  return LayerRows::collect(judging_.changed, &judging_.dense, layer, kJudgingRows);
}

}  // namespace pare
