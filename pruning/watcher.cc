#include "pruning/watcher.h"

#include <memory>

#include "training/probe.h"

namespace pare {
namespace {

// All views are run, where a layer may need only some, so waiting pays from this many layers on.
constexpr size_t kFewestLayersToWait = 4;
// The views of one watcher take at most 1 GB.
constexpr int64_t kMostWaitingValues = 250'000'000;

std::vector<TensorId> first_of(const Model& model, const PrunableLayer& layer,
                               std::vector<TensorId> Node::*operands) {
  std::vector<TensorId> tensors;
  for (const NodeId id : layer.nodes) tensors.push_back((model.main().nodes[id].*operands)[0]);
  return tensors;
}

}  // namespace

Watcher::Watcher(const Model& model, Views views, size_t layer_count, int threads)
    : model_(model), views_(std::move(views)), threads_(threads) {
  if (layer_count < kFewestLayersToWait) return;
  frontier_.emplace(
      model, [all = views_](size_t view) { return all.inputs(view); }, threads);
  waiting_ = frontier_->stretches().waiting_values(sized_for(model, views_.inputs(0)));
}

Watcher::Reader Watcher::inputs_of(const PrunableLayer& layer) {
  return reader_of(first_of(model_, layer, &Node::inputs), layer.nodes[0]);
}

Watcher::Reader Watcher::outputs_of(const PrunableLayer& layer) {
  return reader_of(first_of(model_, layer, &Node::outputs), layer.nodes[0] + 1);
}

Watcher::Reader Watcher::reader_of(const std::vector<TensorId>& tensors, NodeId position) {
  const bool may_wait =
      frontier_ && tensors.size() == 1 && frontier_->stretches().waits(tensors[0]) &&
      waiting_[position] * static_cast<int64_t>(views_.size()) <= kMostWaitingValues;
  if (may_wait) {
    frontier_->advance(position, views_.size());
    return [this, id = tensors[0]](int, size_t view) {
      return std::vector{frontier_->real(view, id)};
    };
  }
  const auto probe = std::make_shared<Probe>(model_, tensors, threads_);
  return [this, probe](int worker, size_t view) { return probe->run(worker, views_.inputs(view)); };
}

std::vector<Band> layer_groups(size_t layer_count) {
  constexpr size_t kMostGroups = 40;
  return even_bands(static_cast<int64_t>(layer_count),
                    static_cast<int64_t>((layer_count + kMostGroups - 1) / kMostGroups));
}

}  // namespace pare
