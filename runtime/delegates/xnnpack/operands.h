#pragma once

#include <cmath>

#include "runtime/delegates/xnnpack/nodes.h"
#include "runtime/ops/arithmetic.h"

namespace pare::xnnpack {

inline void require_ratio(double ratio, double lowest, std::string_view what) {
  constexpr double kHighest = 256;
  require(ratio >= lowest && ratio < kHighest, "{} is out of its range", what);
}

// A node, and the checks that all kinds of node share.
class Operands {
 public:
  Operands(const GraphView& graph, NodeId id)
      : graph_(graph), id_(id), context_(graph.context(id)), node_(*context_.node) {}

 protected:
  // Checks the output and an activation operand. `quantized_too` allows 8-bit tensors.
  std::pair<TensorId, TensorId> ends(bool quantized_too, size_t operand = 0) const {
    for (const Value* value : {&context_.in(operand), static_cast<const Value*>(&context_.out())}) {
      if (value->type != DataType::kFloat32 && !(quantized_too && value->is_quantized())) {
        fail("it lacks this op for {}", name_of(value->type));
      }
      require(value->type == DataType::kFloat32 || std::isnormal(value->scale()),
              "a scale is too small");
      require(value->size() > 0 && value->rank() <= XNN_MAX_TENSOR_DIMS,
              "a tensor is empty or has too many axes");
    }
    return {node_.inputs[operand], node_.outputs[0]};
  }

  Clamp activation() const {
    if (context_.out().is_quantized()) {
      const IntegerRange range = stored_range(node_.activation(), context_.out());
      require(range.min < range.max, "the activation leaves only one value");
    }
    return Clamp::of(node_.activation());
  }

  const GraphView& graph_;
  NodeId id_;
  const OpContext& context_;
  const Node& node_;
};

// In layers.cc, for convolutions and dense layers.
Definition plan_layer(const GraphView& graph, NodeId node);

}  // namespace pare::xnnpack
