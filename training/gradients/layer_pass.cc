#include "training/gradients/layer_pass.h"

#include <algorithm>

#include "training/kernels.h"

namespace pare {
namespace {

constexpr int64_t kPatchRows = 192;

}  // namespace

void LayerPass::set_weights(const float* weights) {
  weights_ = weights;
  if (!is_plain_depthwise())
    transposed_weights_ = Matrix::copy_of(layer_.weight_view(weights).transposed());
}

PatchLayer LayerPass::batched(int samples) const {
  PatchLayer layer = layer_;
  layer.geometry.batch *= samples;
  return layer;
}

bool LayerPass::is_plain_depthwise() const {
  return layer_.op == Op::DEPTHWISE_CONV_2D && layer_.groups() == layer_.outputs();
}

MatrixView LayerPass::patch_rows(const PatchLayer& layer, const float* x, int64_t first) {
  const int64_t width = layer.patch_size();
  if (layer.is_pointwise()) return MatrixView::of(x, layer.positions(), width);
  const int64_t rows = std::min(kPatchRows, layer.positions() - first);
  patches_.resize(rows * width);
  for (int64_t i = 0; i < rows; ++i) layer.read_patch(x, first + i, &patches_[i * width]);
  return MatrixView::of(patches_.data(), rows, width);
}

void LayerPass::forward(int samples, const float* x, const float* bias, float* y) {
  const PatchLayer layer = batched(samples);
  const int64_t outputs = layer.outputs();
  if (bias) {
    repeat_row(bias, outputs, layer.positions(), y);
  } else {
    std::fill_n(y, outputs * layer.positions(), 0.0F);
  }
  if (is_plain_depthwise()) return add_depthwise(layer.geometry, x, weights_, y);
  const int64_t per_group = outputs / layer.groups();
  for (int64_t first = 0; first < layer.positions();) {
    const MatrixView patches = patch_rows(layer, x, first);
    for (int64_t group = 0; group < layer.groups(); ++group) {
      add_product(patches.column_range(group * layer.fan_in(), layer.fan_in()),
                  transposed_weights_.view().column_range(group * per_group, per_group),
                  y + first * outputs + group * per_group, outputs);
    }
    first += patches.rows;
  }
}

void LayerPass::backward(int samples, const float* x, const float* dy, const Results& gradients) {
  const PatchLayer layer = batched(samples);
  if (gradients.bias) add_rows(dy, layer.outputs(), layer.positions(), gradients.bias);
  if (is_plain_depthwise()) {
    return add_depthwise_gradients(layer.geometry, x, weights_, dy, gradients.input,
                                   gradients.weights);
  }
  const MatrixView all = MatrixView::of(dy, layer.positions(), layer.outputs());
  for (int64_t first = 0; first < layer.positions();) {
    const MatrixView patches = patch_rows(layer, x, first);
    backward_rows(layer, first, patches, all.row_range(first, patches.rows), gradients);
    first += patches.rows;
  }
}

void LayerPass::backward_rows(const PatchLayer& layer, int64_t first, const MatrixView& patches,
                              const MatrixView& dy, const Results& gradients) {
  const int64_t fan_in = layer.fan_in();
  const int64_t per_group = layer.outputs() / layer.groups();
  const bool scatters = gradients.input != nullptr && !layer.is_pointwise();
  if (scatters) patch_gradients_.assign(patches.rows * patches.columns, 0);
  float* dx = scatters ? patch_gradients_.data() : gradients.input;
  for (int64_t group = 0; group < layer.groups(); ++group) {
    const int64_t output = group * per_group;
    const MatrixView inputs = patches.column_range(group * fan_in, fan_in);
    const MatrixView errors = dy.column_range(output, per_group);
    if (dx) {
      add_product(errors, layer.weight_view(weights_).row_range(output, per_group),
                  dx + group * fan_in, patches.columns);
    }
    if (gradients.weights && layer.op == Op::DEPTHWISE_CONV_2D) {
      add_product(inputs.transposed(), errors, gradients.weights + output, layer.outputs());
    } else if (gradients.weights) {
      add_product(errors.transposed(), inputs, gradients.weights + output * fan_in, fan_in);
    }
  }
  for (int64_t i = 0; scatters && i < patches.rows; ++i)
    layer.add_patch(dx + i * patches.columns, first + i, gradients.input);
}

}  // namespace pare
