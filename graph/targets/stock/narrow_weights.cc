#include "graph/targets/stock/narrow_weights.h"

namespace pare {

std::optional<std::string> NarrowWeights::obstacle() const {
  // Stock's own dense kernel works on tiles of this many outputs.
  constexpr int32_t kFewestOutputs = 4;
  const bool is_matrix = op == Op::FULLY_CONNECTED || op == Op::EMBEDDING_LOOKUP;
  const bool has_kernel = is_matrix || op == Op::CONV_2D ||
                          (op == Op::DEPTHWISE_CONV_2D && activations == DataType::kInt8);
  if (!has_kernel || activations == DataType::kUInt8 || shape.empty())
    return "stock LiteRT has no 4-bit form of it";
  if (shape[op == Op::DEPTHWISE_CONV_2D ? shape.size() - 1 : 0] < kFewestOutputs)
    return "it has too few outputs for 4 bits";
  if (is_matrix && shape.back() % 2 != 0) return "4 bits need rows of an even length";
  if (block == 0) return std::nullopt;
  if (op != Op::FULLY_CONNECTED || activations != DataType::kFloat32)
    return "only dense layers with dynamic activations take blocks";
  if (block % kBlockUnit != 0 || shape.back() % block != 0)
    return "its rows do not divide into such blocks";
  return std::nullopt;
}

}  // namespace pare
