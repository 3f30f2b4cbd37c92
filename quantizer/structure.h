#pragma once

#include "runtime/model/model.h"

// Parts of a network that are told from their ops, however a converter has spelled them.
namespace pare {

class Structure {
 public:
  explicit Structure(const Subgraph& graph);

  // Whether the node takes the root of a mean of squares, as layer, group and RMS normalization do.
  bool is_root_of_variance(const Node& node) const;
  // Whether it multiplies two activations, of which one comes from a softmax.
  bool weighs_by_attention(const Node& node) const;
  // The float inputs that are cast to indices, such as Keras's token ids.
  std::vector<TensorId> index_inputs() const;

 private:
  // The node that makes the tensor, past moves and arithmetic with a constant. Null for an input.
  const Node* origin_of(TensorId id) const;

  const Subgraph& graph_;
  std::vector<NodeId> producers_;
};

}  // namespace pare
