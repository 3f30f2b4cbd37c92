#pragma once

#include <optional>

#include "runtime/ops/op.h"

namespace pare {

// A matrix of int4 weights whose rows are cut into blocks, each with a scale of its own.
struct BlockWeights {
  // An int4 weight times a whole number up to this fits int8.
  static constexpr int32_t kMostMultiple = 16;

  // Weights in a block.
  int32_t block;
  // float16 or float32, one for each block, row after row.
  Array scales;

  // Nothing if the tensor is not quantized so. Fails if its scales do not fit it.
  static std::optional<BlockWeights> of(const Subgraph& graph, TensorId id);
  // For the weights of FULLY_CONNECTED, or the table of EMBEDDING_LOOKUP.
  static std::optional<BlockWeights> of(const OpContext& context);

  // The real values of `count` weights from `first` on, which are whole blocks. `stored` holds all
  // of the matrix, with one weight in each byte.
  void dequantize(const int8_t* stored, int64_t first, int64_t count, float* real) const;

  // For each row, a unit of which all its scales are such multiples, as in the files that Pare
  // writes. Then the matrix is exactly an int8 one with those scales. Nothing if a row has none.
  std::optional<std::vector<float>> row_units(int32_t rows) const;
  // That int8 matrix.
  Array in_row_units(const Array& stored, const std::vector<float>& units) const;
};

bool has_weights_in_blocks(const Model& model);

}  // namespace pare
