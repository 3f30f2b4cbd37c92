#pragma once

#include <vector>

#include "runtime/ops/window.h"
#include "training/matrix.h"

namespace pare {

// A CONV_2D, DEPTHWISE_CONV_2D or FULLY_CONNECTED seen as a matrix product. Each output position
// has one patch of inputs, and output channel o is the bias plus row o of the weight matrix times
// the part of the patch that belongs to o's group.
struct PatchLayer {
  Op op;
  // A dense layer is a 1x1 convolution with its rows as the batch.
  Geometry geometry;
  Shape weight_shape;

  static bool is_layer(const Node& node);
  // At the shapes that the graph declares.
  static PatchLayer of(const Subgraph& graph, const Node& node);
  static PatchLayer of(const Node& node, const Shape& input, const Shape& weights);

  int64_t outputs() const { return geometry.out_channels; }
  int64_t groups() const { return geometry.groups; }
  int64_t group_of(int64_t output) const { return output / (outputs() / groups()); }
  int64_t group_channels() const { return geometry.in_channels / geometry.groups; }
  // The weights of one output channel, ordered [height][width][input channel of the group].
  int64_t fan_in() const {
    return int64_t{geometry.height.size} * geometry.width.size * group_channels();
  }
  // A patch is ordered [group][fan_in].
  int64_t patch_size() const { return groups() * fan_in(); }
  int64_t positions() const {
    return int64_t{geometry.batch} * geometry.height.output * geometry.width.output;
  }
  // Whether the input is its own matrix of patches.
  bool is_pointwise() const;

  // Weights in the order of the tensor, as [outputs, fan_in].
  MatrixView weight_view(const float* stored) const;
  Matrix weight_matrix(const Array& stored) const;
  // The reverse: float32 in the shape of the tensor.
  Array weight_array(const Matrix& weights) const;

  // Writes `patch_size` values, with zeros for the padding.
  void read_patch(const float* input, int64_t position, float* patch) const;
  // The transpose of `read_patch`.
  void add_patch(const float* patch, int64_t position, float* input) const;
  // [positions, patch_size], or every `step`th of those rows from `first` on.
  Matrix patches(const float* input, int64_t first = 0, int64_t step = 1) const;
};

}  // namespace pare
