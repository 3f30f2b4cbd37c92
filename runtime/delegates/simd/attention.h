#pragma once

#include "runtime/delegates/simd/lowering.h"

namespace pare::simd {

// Multi-head attention, from the tensors that have a row of all heads' channels for each token to
// another such tensor. In planes, the nodes that split and join the heads have nothing to do.
struct Attention {
  // In the order in which they run.
  Fusion nodes;
  TensorId query;
  TensorId key;
  TensorId value;
  int32_t heads;
  int32_t queries;
  int32_t keys;
  // What the float queries and keys are multiplied by on their way.
  float factor = 1;

  // The BATCH_MATMUL that gives the scores, the nodes that scale and mask those, their SOFTMAX, and
  // the BATCH_MATMUL that mixes the values.
  NodeId scoring;
  std::vector<NodeId> adjustments;
  NodeId softmax;
  NodeId mixing;
};

// Those that lie wholly within `nodes`.
std::vector<Attention> find_attentions(const Wiring& wiring, std::span<const NodeId> nodes);

// The node is the attention's last.
void lower_attention(Lowering& lowering, const Attention& attention);

}  // namespace pare::simd
