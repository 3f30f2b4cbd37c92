#pragma once

#include <xnnpack.h>

#include <map>
#include <memory>
#include <vector>

#include "runtime/delegates/xnnpack/packed_weights.h"
#include "runtime/interpreter/delegate.h"

namespace pare::xnnpack {

// Fails for anything but success; `action` says what was being done.
void check(xnn_status status, std::string_view action);

enum class WeightForm {
  kAsStored,
  kFloat,
  // For a hybrid layer: one scale for each channel, and a byte or half a byte for each weight.
  kBytes,
  kHalfBytes,
  // Half a byte for each weight, and one scale for each block of them.
  kBlocks
};

// Turns a partition's tensors into the values of an XNNPACK subgraph, as its nodes ask for them.
class SubgraphBuilder {
 public:
  // External ids count the partition's inputs, then its outputs.
  SubgraphBuilder(const GraphView& graph, const Partition& partition, PackedWeights& packed);

  xnn_subgraph_t subgraph() const { return subgraph_.get(); }

  // A tensor that XNNPACK reads or writes on each run, be it a constant or not.
  uint32_t value(TensorId tensor);
  // A layer's weights, whose scales lie along `channel_axis`. XNNPACK packs them as it makes the
  // runtime, and they are then freed. It only points to other ops' constants, such as PRELU's
  // slopes, so those must come from `value`.
  uint32_t weights(TensorId tensor, int channel_axis, WeightForm form);
  // The bias of a layer, made of zeros if it has none.
  uint32_t bias(NodeId layer, TensorId tensor, int32_t channels, size_t scales);
  // A new value between two nodes, like `model` but for its shape.
  uint32_t temporary(const Value& model, const Shape& shape);
  // A new value that holds `source` in another shape.
  uint32_t reshaped(uint32_t source, const Value& model, const Shape& shape);
  // A new value that holds floats rounded to 8 bits, on a grid for each run of the last `axes`
  // axes.
  uint32_t rounded(uint32_t source, const Shape& shape, size_t axes);

  // For an op that XNNPACK has only in float: an operand's real values, and the place for the real
  // result. Once the op is defined, `store_real` takes that to the tensor.
  uint32_t real_value(TensorId tensor);
  uint32_t real_result(TensorId tensor);
  xnn_status store_real(uint32_t result, TensorId tensor);

  // The constants that must live as long as the runtime does.
  std::vector<AlignedBytes> take_operands() { return std::move(operands_); }
  // Whether no constant so far has held NaN or an infinity.
  bool has_finite_weights() const { return has_finite_weights_; }

 private:
  uint32_t define(DataType type, const Shape& shape, const Quantization& quantization,
                  const void* data, uint32_t external_id = XNN_INVALID_VALUE_ID,
                  uint32_t flags = 0);

  uint32_t weights_in_blocks(TensorId tensor);
  uint32_t converted(uint32_t source, uint32_t target);

  const GraphView& graph_;
  PackedWeights& packed_;
  std::unique_ptr<xnn_subgraph, decltype(&xnn_delete_subgraph)> subgraph_;
  std::map<TensorId, uint32_t> ids_;
  std::vector<AlignedBytes> operands_;
  // XNNPACK points into these until it has made the runtime.
  std::vector<Buffer> until_packed_;
  bool has_finite_weights_ = true;
};

std::vector<size_t> dimensions_of(const Shape& shape);

}  // namespace pare::xnnpack
