#pragma once

#include <functional>
#include <optional>

#include "pruning/selection.h"
#include "pruning/views.h"
#include "training/frontier.h"

namespace pare {

// Reads what the layers of a model are given on some views, and what they give.
class Watcher {
 public:
  // `model` must outlive this. Layers must be read in the order in which they run, and may change
  // until a later one is read. If there are to be many, the views wait from each to the next, as
  // far as memory allows. Otherwise each layer runs the model from its start.
  Watcher(const Model& model, Views views, size_t layer_count, int threads);

  // Gives an array for each of a layer's nodes. Each worker must keep to one thread at a time. It
  // is valid until the watcher makes another.
  using Reader = std::function<std::vector<Array>(int worker, size_t view)>;
  // For a layer of the main graph.
  Reader inputs_of(const PrunableLayer& layer);
  Reader outputs_of(const PrunableLayer& layer);

  const Model& model() const { return model_; }
  const Views& views() const { return views_; }
  int threads() const { return threads_; }

 private:
  Reader reader_of(const std::vector<TensorId>& tensors, NodeId position);

  const Model& model_;
  Views views_;
  int threads_;
  std::optional<Frontier> frontier_;
  // For each node, how many values of one view are waiting as it is about to run.
  std::vector<int64_t> waiting_;
};

// Work that runs the whole model is done once for each of these groups of layers, so its cost is
// linear in the depth. In a shallow model, each layer is a group.
std::vector<Band> layer_groups(size_t layer_count);

}  // namespace pare
