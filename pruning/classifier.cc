#include "pruning/classifier.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pruning/layer_rows.h"
#include "pruning/linear_algebra.h"
#include "runtime/ops/traits.h"
#include "training/data/metrics.h"
#include "training/kernels.h"
#include "training/loss.h"

namespace pare {
namespace {

constexpr int64_t kMostFeatures = 4096;
// Features that have shrunk more than this hold too little to be worth amplifying.
constexpr double kMostShrinkage = 2;
// Fewer samples span too few of the features' directions to show how they shrink.
constexpr size_t kFewestSamples = 32;

// Weights that were once stored in 8 bits have a few zeros without being pruned.
bool is_dense_classifier(const Model& model, const PrunableLayer& last) {
  const Tensor& weights = last.tensor(model);
  return !last.is_in_body() && class_count(model.main()) == last.layer.outputs() &&
         last.layer.fan_in() <= kMostFeatures && weights.is_constant() &&
         weights.type == DataType::kFloat32 && LayerRows::suits(model, last) &&
         10 * std::ranges::count(weights.data.as<float>(), 0.0F) < last.size();
}

// Whether the classifier's inputs are the means of the layer's channels.
bool pools(const Model& model, const PrunableLayer& layer, const PrunableLayer& classifier) {
  const auto only_pools = [](const Node& node) {
    return is_reshape(node.op) || node.op == Op::AVERAGE_POOL_2D || node.op == Op::MEAN;
  };
  const Subgraph& graph = model.main();
  const TensorId read = classifier.first_node(model).inputs[0];
  return layer.layer.outputs() == classifier.layer.fan_in() &&
         trace_back(graph, graph.producers(), read, only_pools) ==
             layer.first_node(model).outputs[0];
}

LayerRows inputs_of(const Model& model, const PrunableLayer& layer, const Views& views,
                    int threads) {
  Watcher watcher(model, views, 1, threads);
  return LayerRows::collect(watcher, nullptr, layer, kClassifierViews);
}

double trace_of(const Matrix& matrix) {
  double sum = 0;
  for (int64_t i = 0; i < matrix.rows; ++i) sum += matrix.row(i)[i];
  return sum;
}

// The Fisher information of the classifier's features, for samples that show all classes alike.
// Such a sample's features are taken to be its class's weights, so its rivals are the classes that
// have similar ones.
Matrix fisher_of_all_classes(Matrix weights) {
  // A class's own logit, over the logarithm of the number of classes. It then gets most of the
  // probability, and its nearest rivals the rest.
  constexpr double kSharpness = 1.5;
  constexpr int64_t kMostShown = 1024;
  const int64_t classes = weights.rows;
  // What all classes share changes no probability.
  std::vector<float> sums(weights.columns);
  add_rows(weights.row(0), weights.columns, classes, sums.data());
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = 0; j < weights.columns; ++j)
      weights.row(i)[j] -= sums[j] / static_cast<float>(classes);
  }
  const int64_t step = (classes - 1) / kMostShown + 1;
  const MatrixView shown{weights.row(0), classes / step, weights.columns, step * weights.columns,
                         1};
  Matrix chances = product(shown, weights.view().transposed(), 1);
  for (int64_t i = 0; i < chances.rows; ++i) {
    const std::span logits(chances.row(i), classes);
    const float best = std::ranges::max(logits);
    const auto scale = static_cast<float>(best > 0 ? kSharpness * std::log(classes) / best : 0);
    std::ranges::copy(probabilities(logits, scale), logits.begin());
  }
  // The softmax's curvature is diag(p) - pp'.
  const Matrix means = product(chances.view(), weights.view(), 1);
  Matrix pulls = product(chances.view().transposed(), means.view(), 1);
  std::vector<float> totals(classes);
  add_rows(chances.row(0), classes, chances.rows, totals.data());
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = 0; j < weights.columns; ++j)
      pulls.row(i)[j] = totals[i] * weights.row(i)[j] - pulls.row(i)[j];
  }
  return product(weights.view().transposed(), pulls.view(), 1);
}

// For each row, the class with the best score.
std::vector<int64_t> choices(const LayerRows& rows, const Model& model,
                             const PrunableLayer& classifier, int threads) {
  const Matrix scores =
      product(rows.inputs.view(), rows.read(model, classifier).view().transposed(), threads);
  std::vector<int64_t> best;
  for (int64_t i = 0; i < scores.rows; ++i)
    best.push_back(std::max_element(scores.row(i), scores.row(i) + scores.columns) - scores.row(i));
  return best;
}

// Whether `corrected` agrees with the dense model more often than `model` does.
bool agrees_more(const Model& corrected, const Model& model, const Model& dense,
                 const PrunableLayer& classifier, const Views& views, int threads) {
  const LayerRows before = inputs_of(dense, classifier, views, threads);
  const LayerRows after = inputs_of(model, classifier, views, threads);
  const std::vector<int64_t> wanted = choices(before, dense, classifier, threads);
  const auto agreeing = [&](const Model& one) {
    return std::inner_product(wanted.begin(), wanted.end(),
                              choices(after, one, classifier, threads).begin(), 0, std::plus<>(),
                              std::equal_to<>());
  };
  return agreeing(corrected) > agreeing(model);
}

}  // namespace

void weigh_all_classes(const Model& model, const PrunableLayer& layer, const PrunableLayer& last,
                       BlockDiagonal& importance) {
  if (layer.layer.positions() == 1) return;
  if (layer.is_in_body() || !is_dense_classifier(model, last) || !pools(model, layer, last)) return;
  const Matrix fisher = fisher_of_all_classes(last.read(model));
  const double own_trace = trace_of(fisher);
  double trace = 0;
  for (const Matrix& block : importance.blocks) trace += trace_of(block);
  if (!(own_trace > 0)) return;
  int64_t first = 0;
  for (Matrix& block : importance.blocks) {
    for (int64_t i = 0; i < block.rows; ++i) {
      const float* row = fisher.row(first + i) + first;
      for (int64_t j = 0; j < block.columns; ++j)
        block.row(i)[j] = static_cast<float>(row[j] * trace / own_trace);
    }
    first += block.rows;
  }
}

void undo_shrinkage(Model& model, const Model& dense, const PrunableLayer& last_pruned,
                    const Views& views, int threads) {
  const PrunableLayer last = all_layers(model).back();
  if (&last.tensor(model) == &last_pruned.tensor(model) || !is_dense_classifier(model, last))
    return;
  if (views.sample_count() < kFewestSamples) return;
  const int64_t features = last.layer.fan_in();
  const LayerRows before = inputs_of(dense, last, views, threads);
  const LayerRows after = inputs_of(model, last, views, threads);
  const MatrixView wanted = before.inputs.view().column_range(0, features);
  Matrix own = product(wanted.transposed(), wanted, threads);
  Matrix cross =
      product(wanted.transposed(), after.inputs.view().column_range(0, features), threads);
  const double shrinkage = trace_of(own) / trace_of(cross);
  if (!(shrinkage > 1 && shrinkage <= kMostShrinkage)) return;

  // The map is inverse(own) * cross, drawn towards the same shrinkage in all directions.
  const double ridge = trace_of(own) / static_cast<double>(features);
  for (int64_t i = 0; i < features; ++i) {
    own.row(i)[i] += static_cast<float>(ridge);
    cross.row(i)[i] += static_cast<float>(ridge / shrinkage);
  }
  Matrix weights = before.read(model, last);
  const Matrix corrected =
      divide(product(weights.view().column_range(0, features), own.view(), threads), cross);
  for (int64_t i = 0; i < weights.rows; ++i)
    std::copy_n(corrected.row(i), features, weights.row(i));
  Model changed = model;
  after.write(changed, last, weights);
  if (agrees_more(changed, model, dense, last, views.others(1), threads))
    model = std::move(changed);
}

}  // namespace pare
