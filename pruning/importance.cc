#include "pruning/importance.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "pruning/classifier.h"
#include "pruning/windows.h"
#include "runtime/base/fingerprint.h"
#include "training/data/parallel.h"
#include "training/data/progress.h"
#include "training/kernels.h"
#include "training/output_gradients.h"

namespace pare {
namespace {

constexpr size_t kExamples = 16;
// The estimates are noisy, so what lies off the diagonal counts only this much.
constexpr float kTrust = 0.8F;
// The least share of the time that a channel is taken to be active.
constexpr float kLeastActivity = 0.05F;

// The channels that are related to each other. In a wide layer that is only those nearby, so that
// it costs no more than the widest whole one.
std::vector<Band> related_channels(int64_t width) {
  constexpr int64_t kNarrowest = 32;
  return even_bands(width, std::max(kWidestEigenBlock * kWidestEigenBlock / width, kNarrowest));
}

// Gathers rows until there are enough to be worth a matrix product.
class BufferedMoments {
 public:
  explicit BufferedMoments(int64_t width) : bands_(related_channels(width)), width_(width) {
    for (const Band& band : bands_) moments_.emplace_back(band.size);
  }

  float* add_row() {
    if (std::ssize(rows_) == kRows * width_) flush();
    rows_.resize(rows_.size() + width_);
    return &rows_[rows_.size() - width_];
  }
  void take_from(BufferedMoments& other) {
    other.flush();
    for (size_t i = 0; i < bands_.size(); ++i) moments_[i].merge(other.moments_[i]);
  }
  BlockDiagonal mean_products() const {
    BlockDiagonal result;
    for (const Moments& moments : moments_) result.blocks.push_back(second_moments(moments));
    return result;
  }

 private:
  static constexpr int64_t kRows = 256;

  void flush() {
    const MatrixView rows = MatrixView::of(rows_.data(), std::ssize(rows_) / width_, width_);
    for (size_t i = 0; i < bands_.size() && rows.rows > 0; ++i)
      moments_[i].add(rows.column_range(bands_[i].first, bands_[i].size));
    rows_.clear();
  }

  std::vector<Band> bands_;
  int64_t width_;
  std::vector<Moments> moments_;
  std::vector<float> rows_;
};

struct GradientSums {
  BufferedMoments after;
  BufferedMoments before;
  // After the activation: of the gradients in some windows, and of each channel's sum there.
  double squares = 0;
  double squared_sums = 0;
};

void add_windows(const Network& network, const Node& node, const Views& views, size_t view,
                 GradientSums& sums) {
  constexpr int64_t kWindowsPerView = 8;
  const PatchLayer layer =
      PatchLayer::of(node, network.shape(node.inputs[0]), network.shape(node.inputs[1]));
  if (layer.positions() == 1) return;
  for (const int64_t corner : views.choose(view, layer.positions(), kWindowsPerView)) {
    std::vector<float> totals(layer.outputs());
    for (const int64_t position : window_at(layer.geometry, corner)) {
      const float* row = &network.gradient(node.outputs[0])[position * layer.outputs()];
      add_rows(row, layer.outputs(), 1, totals.data());
      sums.squares += std::transform_reduce(row, row + layer.outputs(), row, 0.0F);
    }
    sums.squared_sums += std::transform_reduce(totals.begin(), totals.end(), totals.begin(), 0.0F);
  }
}

void add_gradients(const Network& network, const Node& node, const Views& views, size_t view,
                   GradientSums& sums) {
  add_windows(network, node, views, view, sums);
  const std::span<const float> values = network.values(node.outputs[0], 0);
  const int64_t width = network.shape(node.outputs[0]).back();
  for (const int64_t position : views.choose(view, std::ssize(values) / width, kPositionsPerView)) {
    const float* gradient = &network.gradient(node.outputs[0])[position * width];
    std::copy_n(gradient, width, sums.after.add_row());
    float* gated = sums.before.add_row();
    std::copy_n(gradient, width, gated);
    gate_by_clamp(Clamp::of(node.activation()), &values[position * width], gated, width);
  }
}

// Nothing if the graph cannot be run backward.
std::optional<OutputGradients> gradients_for(const Subgraph& graph,
                                             const std::vector<PrunableLayer>& layers,
                                             const Views& views, int threads) {
  std::vector<TensorId> weights;
  for (const PrunableLayer& layer : layers) {
    if (!layer.is_in_body()) weights.push_back(layer.weights);
  }
  std::vector<std::vector<Array>> examples;
  for (size_t view = 0; view < std::min(kExamples, views.size()); ++view)
    examples.push_back(views.inputs(view));
  return OutputGradients::of(graph, weights, examples, threads,
                             "all channels of a layer count the same in the refit");
}

// By worker, and then by layer.
using WorkerSums = std::vector<std::vector<GradientSums>>;

void sample_gradients(const Subgraph& graph, const std::vector<PrunableLayer>& layers,
                      const Views& views, size_t passes, Deadline deadline, WorkerSums& sums) {
  const auto threads = static_cast<int>(sums.size());
  std::optional<OutputGradients> gradients = gradients_for(graph, layers, views, threads);
  if (!gradients || views.size() < kFewestViewsToMeasure) return;
  std::map<NodeId, size_t> layer_of;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].is_in_body()) continue;
    for (const NodeId id : layers[i].nodes) layer_of[id] = i;
  }
  Progress progress("weighing channels", static_cast<int64_t>(passes));
  // Few samples are used again, since each pass draws another gradient.
  parallel_for(passes, threads, [&](size_t pass, int worker) {
    if (pass >= kFewestViewsToMeasure && deadline.has_passed()) return;
    gradients->sample(worker, views.inputs(pass % views.size()), seed_for(views.seed(), pass),
                      [&](const Network& network, NodeId id) {
                        if (layer_of.contains(id))
                          add_gradients(network, graph.nodes[id], views, pass,
                                        sums[worker][layer_of.at(id)]);
                      });
    if (worker == 0) progress.update(static_cast<int64_t>(pass));
  });
}

// Only ratios matter, so the diagonal is brought to a mean of 1.
Importance importance_from(BlockDiagonal after, BlockDiagonal before, const PrunableLayer& layer) {
  const std::vector<float> diagonal = diagonal_of(after);
  const double mean =
      std::accumulate(diagonal.begin(), diagonal.end(), 0.0) / static_cast<double>(diagonal.size());
  const bool measured = mean > 1e-30;
  const auto scale = static_cast<float>(measured ? 1 / mean : 0);
  for (size_t block = 0; block < after.blocks.size(); ++block) {
    for (int64_t i = 0; i < after.blocks[block].rows; ++i) {
      for (Matrix* matrix : {&after.blocks[block], &before.blocks[block]}) {
        const float own = measured ? scale * matrix->row(i)[i] : 1;
        for (int64_t j = 0; j < matrix->columns; ++j) matrix->row(i)[j] *= kTrust * scale;
        matrix->row(i)[i] = own;
      }
      before.blocks[block].row(i)[i] += kLeastActivity * after.blocks[block].row(i)[i];
    }
  }
  const double positions =
      static_cast<double>(layer.multiplies) / static_cast<double>(layer.size());
  return {std::move(after), Curvature::of(std::move(before), std::ssize(diagonal)),
          measured ? mean * std::max(positions, 1.0) : 1};
}

}  // namespace

std::vector<Importance> measure_importance(const Model& model,
                                           const std::vector<PrunableLayer>& layers,
                                           const Views& views, size_t passes, int threads,
                                           Deadline deadline) {
  WorkerSums sums(threads);
  for (const PrunableLayer& layer : layers) {
    const BufferedMoments empty(layer.layer.outputs());
    for (std::vector<GradientSums>& own : sums) own.push_back({empty, empty});
  }
  sample_gradients(model.main(), layers, views, passes, deadline, sums);
  std::vector<Importance> result(layers.size());
  const std::vector<PrunableLayer> all = all_layers(model);
  parallel_for(layers.size(), threads, [&](size_t i, int) {
    const auto merged = [&](BufferedMoments GradientSums::*part) {
      BufferedMoments total(layers[i].layer.outputs());
      for (std::vector<GradientSums>& own : sums) total.take_from(own[i].*part);
      return total.mean_products();
    };
    result[i] = with_context(layers[i].name, [&] {
      BlockDiagonal after = merged(&GradientSums::after);
      weigh_all_classes(model, layers[i], all.back(), after);
      return importance_from(std::move(after), merged(&GradientSums::before), layers[i]);
    });
    double squares = 0;
    double squared_sums = 0;
    for (const std::vector<GradientSums>& own : sums) {
      squares += own[i].squares;
      squared_sums += own[i].squared_sums;
    }
    if (squares > 0) result[i].correlation = (squared_sums / squares - 1) / (kWindowPositions - 1);
  });
  return result;
}

}  // namespace pare
