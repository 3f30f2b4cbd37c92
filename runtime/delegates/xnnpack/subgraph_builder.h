#pragma once

#include <xnnpack.h>

#include <map>
#include <memory>
#include <vector>

#include "runtime/interpreter/delegate.h"

namespace pare::xnnpack {

// Fails for anything but success; `action` says what was being done.
void check(xnn_status status, std::string_view action);

// Turns a partition's tensors into the values of an XNNPACK subgraph, as its nodes ask for them.
class SubgraphBuilder {
 public:
  // External ids count the partition's inputs, then its outputs.
  SubgraphBuilder(const GraphView& graph, const Partition& partition);

  xnn_subgraph_t subgraph() const { return subgraph_.get(); }

  // A tensor that XNNPACK reads or writes on each run, be it a constant or not.
  uint32_t value(TensorId tensor);
  // A layer's weights, seen under `shape`. Its scales lie along `channel_axis`. XNNPACK packs them
  // as it makes the runtime, and they are then freed. It only points to other ops' constants, such
  // as PRELU's slopes, so those must come from `value`.
  uint32_t weights(TensorId tensor, const Shape& shape, size_t channel_axis);
  // The bias of a layer, made of zeros if it has none.
  uint32_t bias(TensorId tensor, const Value& input, const Value& weights, int32_t channels);
  // A new value between two nodes, like `model` but for its shape.
  uint32_t temporary(const Value& model, const Shape& shape);

  // The constants that must live as long as the runtime does.
  std::vector<AlignedBytes> take_operands() { return std::move(operands_); }
  // Whether no constant so far has held NaN or an infinity.
  bool has_finite_weights() const { return has_finite_weights_; }

 private:
  uint32_t define(DataType type, const Shape& shape, const Quantization& quantization,
                  const void* data, uint32_t external_id = XNN_INVALID_VALUE_ID,
                  uint32_t flags = 0);

  const GraphView& graph_;
  std::unique_ptr<xnn_subgraph, decltype(&xnn_delete_subgraph)> subgraph_;
  std::map<TensorId, uint32_t> ids_;
  std::vector<AlignedBytes> operands_;
  // XNNPACK points into these until it has made the runtime.
  std::vector<Buffer> until_packed_;
  bool has_finite_weights_ = true;
};

std::vector<size_t> dimensions_of(const Shape& shape);

}  // namespace pare::xnnpack
