#pragma once

#include <cmath>
#include <vector>

#include "pruning/curvature.h"
#include "pruning/selection.h"
#include "pruning/watcher.h"
#include "runtime/ops/arithmetic.h"

namespace pare {

// A least-squares problem for one layer: what it is given at sampled positions, and what it should
// make of that. The rows are in random order.
struct LayerRows {
  // Patches less their mean, and a last column of ones for the bias. For a layer that must
  // stay without one, the patches as they are, and zeros.
  Matrix inputs;
  // After the layer's activation, which is `clamp`.
  Matrix targets;
  Clamp clamp = {};
  std::vector<float> mean_patch;
  // This many rows in a row are one window. See windows.h, also for the other.
  int64_t window = 1;
  double windows_per_input = INFINITY;

  // False if the layer has groups, if its nodes do not share one constant bias, or if other ops
  // or subgraphs read its weights too, as with a tied embedding.
  static bool suits(const Model& model, const PrunableLayer& layer);
  // At most `rows` rows, with inputs from `given` and targets from `wanted`, unless that is null.
  // Both have the same views and tensor ids. In a body, the two may take different paths, so there
  // the targets are from `given` too. A branch that the views never take gives no rows.
  static LayerRows collect(Watcher& given, Watcher* wanted, const PrunableLayer& layer,
                           int64_t rows, bool in_windows = false);

  // A new tensor with the values of the present bias, or zeros, as `write` would leave it.
  static void give_own_bias(Model& model, const PrunableLayer& layer);

  bool has_targets() const { return targets.columns > 0; }
  // What these rows may not show of the layer's inputs.
  Curvature::Doubt doubt() const;
  // For a `part` of the rows: the targets, less what `weights` make of the inputs.
  Matrix errors(const Matrix& weights, Band part, int threads) const;
  // The layer's weights and bias as one matrix that multiplies `inputs`.
  Matrix read(const Model& model, const PrunableLayer& layer) const;
  // Such a matrix of `other`, changed to multiply these inputs.
  Matrix taken_from(const LayerRows& other, Matrix weights) const;
  // The reverse of `read`. The bias becomes a new tensor.
  void write(Model& model, const PrunableLayer& layer, const Matrix& weights) const;
};

}  // namespace pare
