#pragma once

#include <optional>
#include <vector>

#include "runtime/model/model.h"

namespace pare {

// DENSIFY, DEQUANTIZE and QUANTIZE. Applied to a constant, they are only how weights are stored.
bool is_storage_op(Op op);

// Sees through storage nodes to the weights that they unpack. `graph` must outlive it, unchanged.
class Constants {
 public:
  explicit Constants(const Subgraph& graph);

  // Whether the tensor is a constant, or unpacked from one.
  bool contains(TensorId id) const { return id != kAbsent && stored_[id] != kAbsent; }
  // Whether the node is a step in unpacking a constant.
  bool unpacks(const Node& node) const {
    return node.outputs.size() == 1 && contains(node.outputs[0]);
  }
  // The constant in the file from which the tensor is unpacked, which may be the tensor itself.
  TensorId stored_as(TensorId id) const { return stored_[id]; }

  // Dense values of the tensor's own type, or int8 for int4. Unpacks anew on each call.
  Array value(TensorId id) const;
  // The same as float32, dequantized if need be.
  Array real_value(TensorId id) const;

 private:
  const Subgraph& graph_;
  std::vector<TensorId> stored_;
  std::vector<NodeId> producers_;
};

}  // namespace pare
