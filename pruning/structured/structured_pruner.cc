#include <algorithm>
#include <cmath>

#include "pruning/layer_rows.h"
#include "pruning/output_distance.h"
#include "pruning/pruner.h"
#include "pruning/structured/cutting.h"
#include "pruning/structured/dense_refit.h"
#include "pruning/structured/redundancy.h"
#include "pruning/structured/widths.h"
#include "training/data/parallel.h"
#include "training/data/progress.h"

namespace pare {
namespace {

// Only the diagonal of the importance is used, which few passes show.
constexpr size_t kImportancePasses = 96;
// These bound the time where no deadline does.
constexpr size_t kMostObservedViews = 512;
constexpr size_t kMostMeasuredViews = 48;
constexpr size_t kMostRefitViews = 2048;
// Of the time for measuring, for observing the channels; and of that, for weighing them.
constexpr double kObservingShare = 0.5;
constexpr double kImportanceShare = 0.3;
// Early layers have too many values to wait, so their views run again.
constexpr double kRunsPerObservedView = 6;
// A group's curve is matched to the model's output with this share of its channels left.
constexpr double kMeasuredShare = 0.6;

// Removes whole channels, heads and residual branches.
class StructuredPruner final : public Pruner {
 public:
  StructuredPruner(const PruningSetup& setup, Deadline deadline)
      : setup_(setup),
        threads_(setup.options.training.threads),
        dense_(setup.dense),
        layers_(all_layers(dense_)),
        may_shrink_(chosen_layers()),
        map_(trace()),
        planner_(dense_, layers_, map_) {
    require(planner_.most_removable() > 0,
            "none of its channels can be removed: each reaches an output, a shared or quantized "
            "layer, or an op that mixes channels. Leave out --structured");
    if (setup.recovery) views_.emplace(setup.recovery->samples(), setup.options.training.seed);
    observe(deadline.share(kObservingShare));
    rank(deadline);
  }

  std::pair<double, double> range() const override { return {0, planner_.most_removable()}; }

  Model prune(double sparsity, Deadline deadline, PruneReport& report) const override {
    require(sparsity <= planner_.most_removable(),
            "at most {:.3f} of its multiplies can be removed, as the other channels are pinned. "
            "Lower --sparsity",
            std::floor(1000 * planner_.most_removable()) / 1000);
    const std::vector<int32_t> counts = planner_.plan(sparsity, losses_);
    Model model = dense_;
    KeptChannels kept;
    for (size_t i = 0; i < counts.size(); ++i) {
      kept.push_back(map_.groups[i].readers.empty() ? std::vector(counts[i], true)
                                                    : rankings_[i].first(counts[i]));
      fold(model, i, kept[i]);
    }
    if (views_) {
      refit(model, deadline.share(kRefitShare));
      report.method = PruneReport::Method::kRefit;
    }
    cut_channels(model, layers_, map_, kept);
    describe(model, counts, report);
    if (setup_.recovery && setup_.recovery->trains())
      setup_.recovery->run(model, setup_.original, {{}, true, sparsity, sparsity}, deadline,
                           report);
    return model;
  }

 private:
  std::vector<bool> chosen_layers() const {
    const PruneOptions& options = setup_.options;
    const std::vector<PrunableLayer> chosen = select_layers(
        dense_, {options.layers.empty() ? std::vector<std::string>{"*"} : options.layers,
                 options.skip, false});
    std::vector<bool> is_chosen;
    for (const PrunableLayer& layer : layers_) {
      // A depthwise layer follows the one before it, unless it is skipped.
      const bool follows = layer.layer.op == Op::DEPTHWISE_CONV_2D &&
                           std::ranges::none_of(options.skip, [&](const std::string& pattern) {
                             return layer.matches(pattern);
                           });
      is_chosen.push_back(follows ||
                          std::ranges::count(chosen, layer.name, &PrunableLayer::name) > 0);
    }
    return is_chosen;
  }

  // A reader's bias takes the mean of the channels that go, so it must have one of its own.
  ChannelMap trace() {
    for (const ChannelGroup& group : ChannelMap::trace(dense_, layers_, may_shrink_).groups) {
      for (const ChannelReader& reader : group.readers) readers_.insert(reader.layer);
    }
    for (const size_t layer : readers_) LayerRows::give_own_bias(dense_, layers_[layer]);
    return ChannelMap::trace(dense_, layers_, may_shrink_);
  }

  void observe(Deadline deadline) {
    std::vector<PrunableLayer> readers;
    for (const size_t layer : readers_) readers.push_back(layers_[layer]);
    std::vector<Importance> importance;
    std::optional<Watcher> watcher;
    if (views_) {
      importance = measure_importance(dense_, readers, *views_, kImportancePasses, threads_,
                                      deadline.share(kImportanceShare));
      watcher.emplace(dense_,
                      setup_.pace->affordable(views_->at_most(kMostObservedViews),
                                              kRunsPerObservedView, deadline),
                      readers.size(), threads_);
    }
    statistics_.resize(map_.groups.size());
    Progress progress("observing channels", std::ssize(readers));
    size_t done = 0;
    for (const size_t layer : readers_) {
      for (size_t i = 0; i < map_.groups.size(); ++i) {
        const std::vector<ChannelReader>& all = map_.groups[i].readers;
        const auto reader = std::ranges::find(all, layer, &ChannelReader::layer);
        if (reader == all.end()) continue;
        ReaderStatistics& statistics = statistics_[i].emplace_back(ReaderStatistics::weigh(
            dense_, layers_[layer], *reader, views_ ? &importance[done] : nullptr));
        if (watcher)
          with_context(layers_[layer].name,
                       [&] { statistics.observe(*watcher, layers_[layer], *reader); });
      }
      progress.update(static_cast<int64_t>(++done));
    }
  }

  // Gradients misjudge errors that are alike at all positions, so each curve's height is measured
  // at the model's output. Without samples, each group is taken to matter as much as any other.
  void rank(Deadline deadline) {
    const size_t groups = map_.groups.size();
    rankings_.resize(groups);
    parallel_for(groups, threads_, [&](size_t i, int) {
      if (!statistics_[i].empty()) rankings_[i] = ChannelRanking::of(statistics_[i]);
    });
    std::optional<OutputDistance> distance;
    if (views_) {
      const Views few = views_->others(1).at_most(kMostMeasuredViews);
      distance.emplace(dense_, setup_.pace->affordable(few, static_cast<double>(groups), deadline),
                       threads_);
    }
    Progress progress("measuring sensitivity", static_cast<int64_t>(groups));
    for (size_t i = 0; i < groups; progress.update(static_cast<int64_t>(++i))) {
      std::vector<double>& losses = losses_.emplace_back(rankings_[i].losses);
      if (losses.empty()) continue;
      double scale = losses[0] > 0 ? 1 / losses[0] : 0;
      if (distance) {
        const int32_t count = telling_count(losses);
        Model pruned = dense_;
        fold(pruned, i, rankings_[i].first(count));
        scale = losses[count] > 0 ? std::max(distance->of(pruned), 0.0) / losses[count] : 0;
      }
      for (double& loss : losses) loss *= scale;
    }
  }

  // Fewer than the usual share, where that loses too little to measure.
  static int32_t telling_count(const std::vector<double>& losses) {
    constexpr double kLeastLoss = 0.01;
    auto count = static_cast<int32_t>(kMeasuredShare * static_cast<double>(losses.size() - 1));
    while (count > 0 && losses[count] < kLeastLoss * losses[0]) --count;
    return count;
  }

  void fold(Model& model, size_t group, const std::vector<bool>& kept) const {
    const std::vector<ChannelReader>& readers = map_.groups[group].readers;
    for (size_t i = 0; i < readers.size(); ++i) {
      const PrunableLayer& layer = layers_[readers[i].layer];
      with_context(layer.name,
                   [&] { statistics_[group][i].fold(model, layer, readers[i], kept, threads_); });
    }
  }

  // Each layer also makes up for part of the error before it. Folding alone is a sound result, so
  // the deadline may end this anywhere.
  void refit(Model& model, Deadline deadline) const {
    constexpr double kRunsPerView = 12;
    const Views views =
        setup_.pace->affordable(views_->others(2).at_most(kMostRefitViews), kRunsPerView, deadline);
    DenseRefitter refitter(model, dense_, views, readers_.size(), threads_);
    Progress progress("refitting", std::ssize(readers_));
    int64_t done = 0;
    bool has_error = false;
    for (const size_t index : readers_) {
      const PrunableLayer& layer = layers_[index];
      has_error |= layer.tensor(model).data.data() != layer.tensor(dense_).data.data();
      if (has_error && !deadline.has_passed())
        with_context(layer.name, [&] { refitter.refit(layer); });
      progress.update(++done);
    }
    if (!has_error || !views.are_images()) return;
    // Blends have weaker features than photos, which shifts the outputs, and no layer follows to
    // make up for that.
    const PrunableLayer& last = layers_[*readers_.rbegin()];
    with_context(last.name,
                 [&] { DenseRefitter(model, dense_, views.plain(), 1, threads_).refit(last); });
  }

  void describe(const Model& model, const std::vector<int32_t>& counts, PruneReport& report) const {
    report.structure = {total_multiplies(dense_), total_multiplies(model)};
    const std::vector<NodeId> producers = model.main().producers();
    const auto maker_of = [&](const PrunableLayer& layer) {
      return producers[layer.first_node(dense_).outputs[0]];
    };
    for (size_t i = 0; i < counts.size(); ++i) {
      const PrunableLayer& maker = layers_[map_.groups[i].makers[0]];
      const int32_t count = maker_of(maker) == kAbsent ? 0 : counts[i];
      if (count < map_.groups[i].size)
        report.structure->groups.push_back({maker.name, map_.groups[i].size, count});
    }
    for (const PrunableLayer& layer : layers_) {
      if (layer.is_in_body()) continue;
      const NodeId node = maker_of(layer);
      const Shape shape = node == kAbsent
                              ? Shape{0}
                              : model.main().tensors[model.main().nodes[node].inputs[1]].shape;
      report.layers.push_back({layer.name, name_of(layer.layer.op), shape, layer.size(),
                               layer.size() - element_count(shape), layer.multiplies});
    }
  }

  const PruningSetup& setup_;
  int threads_;
  // With a bias for each reader.
  Model dense_;
  std::vector<PrunableLayer> layers_;
  std::vector<bool> may_shrink_;
  // The layers that read any group, which is also the order in which they run.
  std::set<size_t> readers_;
  ChannelMap map_;
  WidthPlanner planner_;
  std::optional<Views> views_;
  // By group, and the first then by reader.
  std::vector<std::vector<ReaderStatistics>> statistics_;
  std::vector<ChannelRanking> rankings_;
  std::vector<std::vector<double>> losses_;
};

}  // namespace

std::unique_ptr<Pruner> make_structured_pruner(const PruningSetup& setup, Deadline deadline) {
  return std::make_unique<StructuredPruner>(setup, deadline);
}

}  // namespace pare
