#pragma once

#include <optional>

#include "runtime/model/model.h"

// What kind of op an op is. Code that treats a kind alike asks here, and keeps no list of its own.
// Side effects are `Node::has_side_effects`, and functions of one value are `is_unary`.
namespace pare {

// Its output has the bytes of its first operand, in another shape.
bool is_reshape(Op op);
// Each element of its outputs is an element of its first operand.
bool only_moves(Op op);

// Any other op could take a string's address for a number, or make one up. Custom ops check their
// own types, and the C API gives them no strings' data.
bool takes_strings(Op op);
// It makes or uses the handle of a variable or a table, or gives them their first values.
bool is_resource_op(Op op);

// Where a layer, which multiplies its input by weights and adds a bias, has its operands.
struct LayerSlots {
  size_t input = 0;
  size_t weights = 1;
  size_t bias = 2;
  // The axis of the weights that counts output channels.
  int channel_axis = 0;
  // Whether each output is one row of weights times one patch of an image or one row of the input.
  // Sparse kernels, sparse storage and the trainer take only such layers.
  bool reads_patches = true;

  // Nothing if the op is no layer.
  static std::optional<LayerSlots> of(Op op);
};

bool is_patch_layer(Op op);

// Goes back from a tensor along first operands for as long as `passes(node)` holds, and gives the
// tensor at which that ends.
template <typename Passes>
TensorId trace_back(const Subgraph& graph, const std::vector<NodeId>& producers, TensorId id,
                    const Passes& passes) {
  while (producers[id] != kAbsent && passes(graph.nodes[producers[id]]))
    id = graph.nodes[producers[id]].inputs[0];
  return id;
}

}  // namespace pare
