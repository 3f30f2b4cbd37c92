#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "graph/targets/target.h"
#include "runtime/ops/constant_value.h"

// Which nodes XNNPACK, as stock LiteRT uses it on a phone, can run in the CHW layout that its
// sparse kernels need. The source is xnn_check_nchw_compatibility in its subgraph.c.
namespace pare {

// How a convolution's window moves along the height or the width.
struct Slide {
  // Before any padding. May be kDynamic.
  int32_t input;
  int32_t size;
  int32_t stride;
  int32_t dilation;
  bool is_same;
  // From a PAD.
  int32_t pad_before = 0;
  int32_t pad_after = 0;
};

struct ConvolutionWindow {
  std::array<Slide, 2> slides;
  // The PAD of height and width that feeds a VALID convolution, or kAbsent.
  NodeId pad;
  // What is read, seen through that PAD.
  TensorId source;
};

// Answers questions about single nodes. `graph` must outlive it, unchanged.
class XnnpackRules {
 public:
  explicit XnnpackRules(const Subgraph& graph);

  // Nothing if the node has a CHW form.
  std::optional<BrokenRule> check(NodeId id) const;
  // A convolution of three channels at stride 2. It reads HWC and writes CHW, if it passes `check`.
  bool opens(NodeId id) const;
  // A mean, a sum or depth-to-space, which can read CHW and write HWC.
  bool closes(NodeId id) const;
  // A mean or sum over height and width.
  bool reduces_image(NodeId id) const;
  // A layer that has a sparse kernel.
  bool is_pointwise(NodeId id) const;

  // Nothing unless the node is a convolution of an image.
  std::optional<ConvolutionWindow> window_of(NodeId id) const;
  // The tensors that a node reads on each run, seen through a PAD that XNNPACK fuses into it.
  std::vector<TensorId> activations_of(NodeId id) const;
  // The nodes that read a node's result, seen through such PADs.
  std::vector<NodeId> readers_of(NodeId id) const;
  NodeId producer_of(TensorId tensor) const { return producers_[tensor]; }
  bool is_output(TensorId tensor) const;
  const Constants& constants() const { return constants_; }

 private:
  std::optional<BrokenRule> check_layer(NodeId id) const;
  std::optional<BrokenRule> check_window(NodeId id, const ConvolutionWindow& window) const;
  std::optional<BrokenRule> check_operands(NodeId id) const;
  bool is_image(TensorId tensor) const;
  NodeId fused_pad(NodeId id) const;

  const Subgraph& graph_;
  Constants constants_;
  std::vector<NodeId> producers_;
  std::vector<std::vector<NodeId>> consumers_;
};

}  // namespace pare
