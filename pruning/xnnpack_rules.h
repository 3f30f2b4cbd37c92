#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ops/constant_value.h"
#include "runtime/ops/window.h"

// When XNNPACK, as stock LiteRT uses it on a phone, runs part of a graph on its sparse kernels.
namespace pare {

struct BrokenRule {
  // kAbsent for a rule about the whole model.
  NodeId node;
  // A fixed name, such as "padding".
  std::string rule;
  std::string reason;
};

// Nodes that XNNPACK would run in CHW layout together or not at all. It finds them by going back
// from each spatial mean and depth-to-space until it meets a first convolution.
struct XnnpackRegion {
  std::vector<NodeId> nodes;
  // Its 1x1 convolutions, and their weights counted together.
  std::vector<NodeId> pointwise;
  int64_t weights = 0;
  int64_t zeros = 0;
  // About ops and wiring. Zeros are judged by `is_sparse_enough`.
  std::vector<BrokenRule> broken;

  bool is_sparse_enough() const { return 3 * zeros > 2 * weights; }
};

struct XnnpackVerdict {
  std::vector<XnnpackRegion> regions;
  // All that keeps any region dense.
  std::vector<BrokenRule> broken;
  // The 1x1 convolutions that run sparse.
  std::vector<NodeId> sparse_layers;

  static XnnpackVerdict of(const Subgraph& graph);
};

// The rows above and below and the columns left and right that a convolution's input gets, from its
// own options and from a PAD that XNNPACK fuses into it.
struct ConvolutionPadding {
  std::array<int32_t, 4> amounts;
  // The PAD, or kAbsent.
  NodeId pad;
};

// Answers questions about single nodes. `graph` must outlive it, unchanged.
class XnnpackRules {
 public:
  explicit XnnpackRules(const Subgraph& graph);

  Geometry geometry_of(NodeId convolution) const;
  ConvolutionPadding padding_of(NodeId convolution) const;
  // The padding on each side that a 3x3 or 5x5 layer must have, or nothing if none would help it.
  std::optional<int32_t> required_padding(NodeId node) const;
  std::vector<XnnpackRegion> regions() const;

 private:
  bool opens(NodeId node) const;
  bool closes(NodeId node) const;
  std::optional<BrokenRule> check(NodeId node) const;
  std::optional<BrokenRule> check_convolution(NodeId node) const;
  // The tensors that a node reads on each run, seen through a fused PAD.
  std::vector<TensorId> activations_of(NodeId node) const;
  bool is_output(TensorId tensor) const;
  // The nodes that read a node's result, seen through fused PADs.
  std::vector<NodeId> readers_of(NodeId node) const;
  XnnpackRegion describe_region(std::vector<NodeId> nodes) const;
  const Subgraph& graph_;
  Constants constants_;
  std::vector<NodeId> producers_;
  std::vector<std::vector<NodeId>> consumers_;
};

}  // namespace pare
