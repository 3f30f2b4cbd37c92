#pragma once

#include <optional>
#include <vector>

#include "runtime/model/model.h"

namespace pare {

// Gives each output channel of a layer a number, and follows the numbers from node to node. Those
// that meet, as in an addition, become one set.
class ChannelTracer {
 public:
  struct Axis {
    int axis;
    std::vector<int32_t> numbers;
  };
  struct Constant {
    NodeId node;
    size_t operand;
    Axis axis;
  };

  explicit ChannelTracer(const Subgraph& graph);

  // Call one of these for each node, in order. The first is for a convolution or dense layer whose
  // weights can be cut and refitted. It returns the numbers of the layer's input channels, if any.
  std::vector<int32_t> visit_layer(NodeId id);
  void visit(NodeId id);
  void pin(TensorId id);

  // The same for all numbers of a set.
  int32_t set_of(int32_t number);
  bool is_pinned(int32_t number) { return set_of(number) == kPinned; }
  const std::optional<Axis>& axis_of(TensorId id) const { return axes_[id]; }
  const std::vector<Constant>& constants() const { return constants_; }

 private:
  // All pinned numbers are in this one's set.
  static constexpr int32_t kPinned = 0;

  const Shape& shape_of(TensorId id) const { return graph_.tensors[id].shape; }
  std::optional<std::vector<int64_t>> ints_of(TensorId id) const;
  bool can_cut(TensorId id) const;
  void unite(int32_t a, int32_t b);
  std::optional<Axis> reshaped(const Axis& from, const Shape& before, const Shape& after);

  // Each of these is false if it cannot follow the channels.
  bool follow(NodeId id);
  bool follow_unchanged(const Node& node, bool keeps_axis);
  bool follow_together(NodeId id, int axis);
  bool follow_elementwise(NodeId id);
  bool follow_depthwise(NodeId id);
  bool follow_reduction(const Node& node);
  bool follow_reshape(const Node& node);
  bool follow_concatenation(NodeId id);
  bool follow_split(const Node& node);
  bool follow_matrix_product(NodeId id);
  bool reads_only_other_sizes(const Node& node) const;

  const Subgraph& graph_;
  std::vector<NodeId> producers_;
  std::vector<std::vector<NodeId>> consumers_;
  std::vector<std::optional<Axis>> axes_;
  std::vector<Constant> constants_;
  // Union-find.
  std::vector<int32_t> parents_ = {kPinned};
};

}  // namespace pare
