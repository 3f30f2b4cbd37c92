#include "training/layer.h"

#include <algorithm>

#include "runtime/ops/traits.h"
#include "training/taps.h"

namespace pare {
namespace {

// Calls visit(input offset, patch offset) for each run of a group's channels inside the input.
template <typename Visit>
void for_each_run(const PatchLayer& layer, int64_t position, const Visit& visit) {
  const int64_t run = layer.group_channels();
  const int64_t fan_in = layer.fan_in();
  for_each_tap(layer.geometry, position, [&](int64_t pixel, int32_t tap) {
    for (int64_t group = 0; group < layer.groups(); ++group)
      visit(pixel * layer.geometry.in_channels + group * run, group * fan_in + tap * run);
  });
}

}  // namespace

bool PatchLayer::is_layer(const Node& node) {
  return is_patch_layer(node.op) && node.input(0) != kAbsent && node.input(1) != kAbsent &&
         !node.outputs.empty();
}

PatchLayer PatchLayer::of(const Subgraph& graph, const Node& node) {
  return with_context([&] { return graph.describe(node); },
                      [&] {
                        return of(node, graph.tensors[node.inputs[0]].shape,
                                  graph.tensors[node.inputs[1]].shape);
                      });
}

PatchLayer PatchLayer::of(const Node& node, const Shape& input, const Shape& weights) {
  const size_t rank = node.op == Op::FULLY_CONNECTED ? 2 : 4;
  require(weights.size() == rank && element_count(weights) > 0, "its weights have the shape {}",
          to_string(weights));
  if (rank == 4) return {node.op, convolution_geometry(node, input, weights), weights};
  const int32_t rows = to_dimension(element_count(input) / weights[1]);
  return {node.op, {rows, {}, {}, weights[1], weights[0], 1}, weights};
}

bool PatchLayer::is_pointwise() const {
  return fan_in() == group_channels() && geometry.height.stride == 1 && geometry.width.stride == 1;
}

MatrixView PatchLayer::weight_view(const float* stored) const {
  return op == Op::DEPTHWISE_CONV_2D ? MatrixView::of(stored, fan_in(), outputs()).transposed()
                                     : MatrixView::of(stored, outputs(), fan_in());
}

Matrix PatchLayer::weight_matrix(const Array& stored) const {
  return Matrix::copy_of(weight_view(stored.as<float>().data()));
}

Array PatchLayer::weight_array(const Matrix& weights) const {
  const MatrixView view = weights.view();
  return Array::of(weight_shape,
                   Matrix::copy_of(op == Op::DEPTHWISE_CONV_2D ? view.transposed() : view).values);
}

void PatchLayer::read_patch(const float* input, int64_t position, float* patch) const {
  const int64_t run = group_channels();
  std::fill_n(patch, patch_size(), 0.0F);
  for_each_run(*this, position, [&](int64_t from, int64_t to) {
    if (run == 1) {
      patch[to] = input[from];
    } else {
      std::copy_n(input + from, run, patch + to);
    }
  });
}

void PatchLayer::add_patch(const float* patch, int64_t position, float* input) const {
  const int64_t run = group_channels();
  for_each_run(*this, position, [&](int64_t to, int64_t from) {
    for (int64_t i = 0; i < run; ++i) input[to + i] += patch[from + i];
  });
}

Matrix PatchLayer::patches(const float* input, int64_t first, int64_t step) const {
  Matrix result((positions() - first + step - 1) / step, patch_size());
  for (int64_t i = 0; i < result.rows; ++i) read_patch(input, first + i * step, result.row(i));
  return result;
}

}  // namespace pare
