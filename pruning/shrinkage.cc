#include "pruning/shrinkage.h"

#include <algorithm>
#include <cmath>

#include "pruning/classifier.h"
#include "pruning/layer_rows.h"
#include "pruning/linear_algebra.h"

namespace pare {
namespace {

// Features that have shrunk more than this hold too little to be worth amplifying.
constexpr double kMostShrinkage = 2;
// Fewer samples span too few of the features' directions to show how they shrink.
constexpr size_t kFewestSamples = 32;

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

// Compares the choices of `corrected` and of `model` with the dense model's.
AgreementChange change_of(const Model& corrected, const Model& model, const Model& dense,
                          const PrunableLayer& classifier, const Views& views, int threads) {
  const LayerRows before = inputs_of(dense, classifier, views, threads);
  const LayerRows after = inputs_of(model, classifier, views, threads);
  const std::vector<int64_t> wanted = choices(before, dense, classifier, threads);
  const std::vector<int64_t> with = choices(after, corrected, classifier, threads);
  const std::vector<int64_t> without = choices(after, model, classifier, threads);
  AgreementChange change;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (with[i] == without[i]) continue;
    if (with[i] == wanted[i]) ++change.gained;
    if (without[i] == wanted[i]) ++change.lost;
  }
  return change;
}

}  // namespace

// The second case is McNemar's test.
bool AgreementChange::speaks_for_correcting(bool lacks_classes) const {
  constexpr double kDeviations = 2;
  if (!lacks_classes) return gained > lost;
  return static_cast<double>(lost - gained) <= kDeviations * std::sqrt(gained + lost);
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
  weights.set_first_columns(corrected);
  Model changed = model;
  after.write(changed, last, weights);
  const bool lacks_classes = views.sample_count() < kSamplesToShowClass * last.layer.outputs();
  if (change_of(changed, model, dense, last, views.others(1), threads)
          .speaks_for_correcting(lacks_classes))
    model = std::move(changed);
}

}  // namespace pare
