#include "pruning/classifier.h"

#include <algorithm>
#include <cmath>

#include "pruning/layer_rows.h"
#include "runtime/ops/traits.h"
#include "training/data/metrics.h"
#include "training/kernels.h"
#include "training/loss.h"

namespace pare {
namespace {

constexpr int64_t kMostFeatures = 4096;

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

// A sample's features are taken to be its class's weights, so its rivals are the classes that have
// similar ones.
Matrix fisher_of(Matrix weights) {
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

}  // namespace

bool is_dense_classifier(const Model& model, const PrunableLayer& last) {
  const Tensor& weights = last.tensor(model);
  return !last.is_in_body() && class_count(model.main()) == last.layer.outputs() &&
         last.layer.fan_in() <= kMostFeatures && weights.is_constant() &&
         weights.type == DataType::kFloat32 && LayerRows::suits(model, last) &&
         !last.is_pruned(model);
}

std::optional<Matrix> fisher_of_all_classes(const Model& model, const PrunableLayer& layer,
                                            const PrunableLayer& last) {
  if (layer.layer.positions() == 1 || layer.is_in_body()) return {};
  if (!is_dense_classifier(model, last) || !pools(model, layer, last)) return {};
  return fisher_of(last.read(model));
}

}  // namespace pare
