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
constexpr float kTrust = 0.92F;
// The least share of the time that a channel is taken to be active.
constexpr float kLeastActivity = 0.05F;
// How much the gradient's mean over a window counts, beside 1 for that at each position.
constexpr double kWeightOfWindows = 8;
constexpr size_t kWindowsPerView = 16;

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
  explicit GradientSums(int64_t width) : gated(width), channel_squares(width) {}
  void take_from(GradientSums& other) {
    gated.take_from(other.gated);
    std::ranges::transform(channel_squares, other.channel_squares, channel_squares.begin(),
                           std::plus<>());
    positions += other.positions;
    squares += other.squares;
    squared_sums += other.squared_sums;
  }

  // Whether `gated` is for a gradient of ones, as the true one is known from the classifier.
  bool counts_gates = false;
  // Before the activation: of single positions, and of the means of windows.
  BufferedMoments gated;
  // After it: for each channel, over that many positions.
  std::vector<double> channel_squares;
  int64_t positions = 0;
  // And over some windows: of the gradients, and of each channel's sum there.
  double squares = 0;
  double squared_sums = 0;
};

// A layer's gradients in one view.
class LayerGradients {
 public:
  LayerGradients(const Network& network, const Node& node, GradientSums& sums)
      : layer_(PatchLayer::of(node, network.shape(node.inputs[0]), network.shape(node.inputs[1]))),
        clamp_(Clamp::of(node.activation())),
        values_(network.values(node.outputs[0], 0).data()),
        gradients_(&network.gradient(node.outputs[0])[0]),
        width_(layer_.outputs()),
        sums_(sums) {}

  void add(const Views& views, size_t view) {
    const std::vector<int64_t> chosen = views.choose(view, layer_.positions(), kPositionsPerView);
    for (const int64_t position : chosen) add_position(position);
    if (!has_windows(layer_.geometry)) return;
    const auto corners = std::span(chosen).first(std::min(chosen.size(), kWindowsPerView));
    const double weight =
        kWeightOfWindows * static_cast<double>(chosen.size()) / static_cast<double>(corners.size());
    for (const int64_t corner : corners)
      add_window(corner, static_cast<float>(std::sqrt(weight) / kWindowPositions));
  }

 private:
  const float* gradient_at(int64_t position) const { return gradients_ + position * width_; }

  void read_gated(int64_t position, float* row) const {
    std::copy_n(gradient_at(position), width_, row);
    if (sums_.counts_gates) std::fill_n(row, width_, 1.0F);
    gate_by_clamp(clamp_, values_ + position * width_, row, width_);
  }

  void add_position(int64_t position) {
    read_gated(position, sums_.gated.add_row());
    const float* gradient = gradient_at(position);
    for (int64_t i = 0; i < width_; ++i) sums_.channel_squares[i] += gradient[i] * gradient[i];
    ++sums_.positions;
  }

  void add_window(int64_t corner, float scale) {
    const std::span mean(sums_.gated.add_row(), width_);
    std::vector<float> gated(width_);
    std::vector<float> totals(width_);
    for (const int64_t position : window_at(layer_.geometry, corner)) {
      read_gated(position, gated.data());
      add_rows(gated.data(), width_, 1, mean.data());
      const float* row = gradient_at(position);
      add_rows(row, width_, 1, totals.data());
      sums_.squares += std::transform_reduce(row, row + width_, row, 0.0F);
    }
    for (float& value : mean) value *= scale;
    sums_.squared_sums += std::transform_reduce(totals.begin(), totals.end(), totals.begin(), 0.0F);
  }

  PatchLayer layer_;
  Clamp clamp_;
  const float* values_;
  const float* gradients_;
  int64_t width_;
  GradientSums& sums_;
};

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
                          LayerGradients(network, graph.nodes[id], sums[worker][layer_of.at(id)])
                              .add(views, pass);
                      });
    if (worker == 0) progress.update(static_cast<int64_t>(pass));
  });
}

// Multiplies each element of the blocks by the one at its place in `whole`.
void multiply_elements(BlockDiagonal& matrix, const Matrix& whole) {
  int64_t first = 0;
  for (Matrix& block : matrix.blocks) {
    for (int64_t i = 0; i < block.rows; ++i) {
      std::transform(block.row(i), block.row(i) + block.columns, whole.row(first + i) + first,
                     block.row(i), std::multiplies<>());
    }
    first += block.rows;
  }
}

// Only ratios matter, so the diagonal is brought to a mean near 1. `ungated` is the diagonal for
// channels that are never clipped.
BlockDiagonal steadied(BlockDiagonal gated, const std::vector<float>& ungated) {
  constexpr double kNothing = 1e-30;
  const double mean = mean_of(diagonal_of(gated));
  const double ungated_mean = mean_of(ungated);
  const bool is_measured = mean > kNothing && ungated_mean > kNothing;
  const auto scale = static_cast<float>(is_measured ? 1 / mean : 0);
  const float* own_ungated = ungated.data();
  for (Matrix& block : gated.blocks) {
    for (int64_t i = 0; i < block.rows; ++i, ++own_ungated) {
      const double own =
          is_measured ? block.row(i)[i] / mean + kLeastActivity * *own_ungated / ungated_mean : 1;
      for (float& value : std::span(block.row(i), block.columns)) value *= kTrust * scale;
      block.row(i)[i] = static_cast<float>(own);
    }
  }
  return gated;
}

Importance importance_from(const GradientSums& sums, const std::optional<Matrix>& of_classes,
                           const PrunableLayer& layer) {
  std::vector<float> ungated;
  for (const double sum : sums.channel_squares)
    ungated.push_back(static_cast<float>(sum / std::max(static_cast<double>(sums.positions), 1.0)));
  const double positions =
      static_cast<double>(layer.multiplies) / static_cast<double>(layer.size());
  Importance result{.weight = sums.positions > 0 ? mean_of(ungated) * std::max(positions, 1.0) : 1};
  BlockDiagonal gated = sums.gated.mean_products();
  if (of_classes) {
    multiply_elements(gated, *of_classes);
    for (int64_t i = 0; i < of_classes->rows; ++i) ungated[i] = of_classes->row(i)[i];
  }
  result.channels = steadied(std::move(gated), ungated);
  result.curvature = Curvature::of(result.channels);
  if (sums.squares > 0)
    result.correlation = (sums.squared_sums / sums.squares - 1) / (kWindowPositions - 1);
  return result;
}

}  // namespace

std::vector<Importance> measure_importance(const Model& model,
                                           const std::vector<PrunableLayer>& layers,
                                           const Views& views, size_t passes, int threads,
                                           Deadline deadline) {
  const PrunableLayer last = all_layers(model).back();
  std::vector<std::optional<Matrix>> of_classes;
  WorkerSums sums(threads);
  for (const PrunableLayer& layer : layers) {
    of_classes.push_back(fisher_of_all_classes(model, layer, last));
    for (std::vector<GradientSums>& own : sums)
      own.emplace_back(layer.layer.outputs()).counts_gates = of_classes.back().has_value();
  }
  sample_gradients(model.main(), layers, views, passes, deadline, sums);
  std::vector<Importance> result(layers.size());
  parallel_for(layers.size(), threads, [&](size_t i, int) {
    GradientSums total(layers[i].layer.outputs());
    for (std::vector<GradientSums>& own : sums) total.take_from(own[i]);
    result[i] = with_context(layers[i].name,
                             [&] { return importance_from(total, of_classes[i], layers[i]); });
  });
  return result;
}

}  // namespace pare
