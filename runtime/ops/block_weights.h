#pragma once

#include <optional>

#include "runtime/ops/op.h"

namespace pare {

// A matrix of int4 weights whose rows are cut into blocks, each with a scale of its own.
struct BlockWeights {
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
};

bool has_weights_in_blocks(const Model& model);

}  // namespace pare
