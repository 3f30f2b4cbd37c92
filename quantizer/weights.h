#pragma once

#include <optional>

#include "quantizer/rules.h"
#include "training/matrix.h"

// How a layer's weights and biases become integers.
namespace pare {

// Float weights with one row per output channel. Their channel axis is the first or the last.
MatrixView channel_rows(const Tensor& weights, int channel_axis);

struct RealLayer {
  // One row per output channel.
  Matrix weights;
  std::vector<float> bias;
  // The grid that the weights were trained on, and lie on.
  std::optional<Grid> trained;

  // For a float node with LayerSlots, whose weights and bias are constants.
  static RealLayer read(const Subgraph& graph, const Node& node);
  // Replaces that node's weights and bias.
  void write(Subgraph& graph, const Node& node) const;

  std::span<float> row(int64_t channel) { return {weights.row(channel), size_t(weights.columns)}; }
  std::span<const float> row(int64_t channel) const {
    return {weights.row(channel), size_t(weights.columns)};
  }
};

// Whether so many weights are zero that they are worth storing sparse.
bool is_pruned(std::span<const float> weights);

// The integer form of one layer, short of its weights' scales.
struct LayerFormat {
  // Of its activations. With float32 the bias stays float too, and the two grids play no part.
  DataType type;
  bool per_channel;
  // Of the layer's input and output.
  Grid input;
  Grid output;
  // No channel's scale is less than this share of the greatest.
  float least_scale_share = 0;
  // Whether pruned weights are going to be stored sparse.
  bool sparse = false;
  // As in NodeRecipe.
  int bits = 8;
  int block = 0;
  // Whether the weights have levels, which the grids should then meet.
  bool keeps_levels = false;

  // Whether the weights need zero in the middle of their grid. Sparse uint8 weights do, as they are
  // stored as int8 distances from it.
  bool is_centred(std::span<const float> weights) const {
    return type != DataType::kUInt8 || (sparse && is_pruned(weights));
  }
  // The weights of a row that share a grid.
  int64_t run_in(const Matrix& weights) const { return block > 0 ? block : weights.columns; }
  // One grid per run, in the weights' order; they are all the same unless `per_channel`. They span
  // the weights as far as `limit`, and are never so fine that a sum could overflow. 4-bit grids
  // have the least squared error, in which each weight counts as its entry in `importance` does.
  std::vector<Grid> weight_grids(const RealLayer& layer, const Range& limit = kNoLimit,
                                 const Matrix& importance = {}) const;
  // The steps from zero that a weight on `grid` may take.
  IntegerRange steps_on(const Grid& grid) const;
  float rounded(float weight, const Grid& grid) const {
    return grid.scale * static_cast<float>(quantize_value(weight, grid.scale, 0, steps_on(grid)));
  }
  // Rounds to the nearest, and replaces the values of the tensor `id`. Blocks add a tensor.
  void store_weights(const Matrix& weights, const std::vector<Grid>& grids, int channel_axis,
                     Subgraph& graph, TensorId id) const;
  // The same for the weights and the bias of the quantized `node`.
  void store(const RealLayer& layer, const std::vector<Grid>& grids, Subgraph& graph,
             const Node& node) const;

  static constexpr Range kNoLimit{std::numeric_limits<float>::lowest(),
                                  std::numeric_limits<float>::max()};
};

}  // namespace pare
