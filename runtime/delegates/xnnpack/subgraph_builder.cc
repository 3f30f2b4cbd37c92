#include "runtime/delegates/xnnpack/subgraph_builder.h"

#include <bit>

#include "runtime/delegates/xnnpack/non_finite.h"
#include "runtime/ops/block_weights.h"
#include "runtime/ops/hybrid_grid.h"

namespace pare::xnnpack {
namespace {

// XNNPACK's 4-bit weights are unsigned.
constexpr int kHalfByteZero = 8;

Buffer as_half_bytes(const Array& weights) {
  const std::span<const int8_t> values = weights.as<int8_t>();
  std::vector<uint8_t> pairs(values.size() / 2);
  for (size_t i = 0; i < pairs.size(); ++i)
    pairs[i] = static_cast<uint8_t>((values[2 * i] + kHalfByteZero) |
                                    (values[2 * i + 1] + kHalfByteZero) << 4);
  return Buffer::adopt(std::move(pairs));
}

// XNNPACK takes the scales of blocks in bfloat16: the upper half of a float, here rounded.
Buffer as_bfloat16(const Array& scales) {
  constexpr uint32_t kHalfOfLastPlace = 1 << 15;
  std::vector<uint16_t> upper_halves;
  for (const float scale : scales.to_vector<float>())
    upper_halves.push_back((std::bit_cast<uint32_t>(scale) + kHalfOfLastPlace) >> 16);
  return Buffer::adopt(std::move(upper_halves));
}

}  // namespace

void check(xnn_status status, std::string_view action) {
  require(status == xnn_status_success,
          "XNNPACK failed to {} (status {}). Try the reference backend", action,
          static_cast<int>(status));
}

std::vector<size_t> dimensions_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

SubgraphBuilder::SubgraphBuilder(const GraphView& graph, const Partition& partition,
                                 PackedWeights& packed)
    : graph_(graph), packed_(packed), subgraph_(nullptr, xnn_delete_subgraph) {
  xnn_subgraph_t created = nullptr;
  check(xnn_create_subgraph(partition.inputs.size() + partition.outputs.size(), 0, &created),
        "create a subgraph");
  subgraph_.reset(created);
  const auto define_external = [&](const std::vector<TensorId>& tensors, uint32_t flags) {
    for (const TensorId id : tensors) {
      const Value& v = graph.value(id);
      ids_.emplace(id, define(v.type, v.shape, *v.quantization, nullptr, ids_.size(), flags));
    }
  };
  define_external(partition.inputs, XNN_VALUE_FLAG_EXTERNAL_INPUT);
  define_external(partition.outputs, XNN_VALUE_FLAG_EXTERNAL_OUTPUT);
}

uint32_t SubgraphBuilder::define(DataType type, const Shape& shape, const Quantization& q,
                                 const void* data, uint32_t external_id, uint32_t flags) {
  const std::vector<size_t> dims = dimensions_of(shape);
  const bool is_bias = type == DataType::kInt32;
  uint32_t id = 0;
  xnn_status status = xnn_status_success;
  if (type == DataType::kFloat32) {
    if (data && !are_finite(static_cast<const float*>(data), element_count(shape)))
      has_finite_weights_ = false;
    status = xnn_define_tensor_value(subgraph(), xnn_datatype_fp32, dims.size(), dims.data(), data,
                                     external_id, flags, &id);
  } else if (q.per_channel()) {
    const float* scales = until_packed_.emplace_back(Buffer::adopt(q.scales)).as<float>().data();
    status = xnn_define_channelwise_quantized_tensor_value(
        subgraph(), is_bias ? xnn_datatype_qcint32 : xnn_datatype_qcint8, scales, dims.size(),
        q.axis, dims.data(), data, external_id, flags, &id);
  } else {
    const xnn_datatype kind = is_bias                   ? xnn_datatype_qint32
                              : type == DataType::kInt8 ? xnn_datatype_qint8
                                                        : xnn_datatype_quint8;
    status =
        xnn_define_quantized_tensor_value(subgraph(), kind, q.zero_point(), q.scale(), dims.size(),
                                          dims.data(), data, external_id, flags, &id);
  }
  check(status, "define a tensor");
  return id;
}

uint32_t SubgraphBuilder::value(TensorId tensor) {
  if (const auto known = ids_.find(tensor); known != ids_.end()) return known->second;
  const Value& v = graph_.value(tensor);
  std::byte* data = nullptr;
  if (graph_.is_constant(tensor)) {  // copied, since kernels read past the end
    data = operands_.emplace_back(v.bytes()).data();
    copy_bytes(data, graph_.constant(tensor).data.data(), v.bytes());
  }
  return ids_[tensor] = define(v.type, v.shape, *v.quantization, data);
}

uint32_t SubgraphBuilder::weights_in_blocks(TensorId tensor) {
  const BlockWeights blocks = *BlockWeights::of(graph_.subgraph(), tensor);
  const std::vector<size_t> dims = dimensions_of(graph_.value(tensor).shape);
  const std::byte* data = until_packed_.emplace_back(as_half_bytes(graph_.constant(tensor))).data();
  const uint16_t* scales =
      until_packed_.emplace_back(as_bfloat16(blocks.scales)).as<uint16_t>().data();
  uint32_t id = 0;
  check(xnn_define_blockwise_quantized_tensor_value(
            subgraph(), xnn_datatype_qbint4, kHalfByteZero, scales, dims.size(), 0, blocks.block,
            dims.data(), data, XNN_INVALID_VALUE_ID, 0, &id),
        "define weights");
  return id;
}

uint32_t SubgraphBuilder::weights(TensorId tensor, int channel_axis, WeightForm form) {
  if (form == WeightForm::kBlocks) return weights_in_blocks(tensor);
  const Value& v = graph_.value(tensor);
  const Array stored = graph_.constant(tensor);
  if (form == WeightForm::kFloat) {
    std::vector<float> real(v.size());
    HybridGrid::dequantize_weights(stored.data.data(), v, real.data());
    return define(DataType::kFloat32, v.shape, {},
                  until_packed_.emplace_back(Buffer::adopt(std::move(real))).data());
  }
  Quantization quantization = *v.quantization;
  quantization.axis = channel_axis;
  if (form == WeightForm::kAsStored)
    return define(v.type, v.shape, quantization, until_packed_.emplace_back(stored.data).data());
  std::vector<float> scales;
  for (int32_t channel = 0; channel < v.dim(channel_axis); ++channel)
    scales.push_back(quantization.scale(channel));
  const bool halves = form == WeightForm::kHalfBytes;
  const std::byte* data =
      until_packed_.emplace_back(halves ? as_half_bytes(stored) : stored.data).data();
  const float* kept =
      until_packed_.emplace_back(Buffer::adopt(std::move(scales))).as<float>().data();
  uint32_t id = 0;
  check(xnn_define_channelwise_quantized_tensor_value_v2(
            subgraph(), halves ? xnn_datatype_qcint4 : xnn_datatype_qcint8,
            halves ? kHalfByteZero : 0, kept, v.shape.size(), channel_axis,
            dimensions_of(v.shape).data(), data, XNN_INVALID_VALUE_ID, 0, &id),
        "define weights");
  return id;
}

uint32_t SubgraphBuilder::bias(NodeId layer, TensorId tensor, int32_t channels, size_t scales) {
  const DataType type =
      is_8bit(graph_.context(layer).out().type) ? DataType::kInt32 : DataType::kFloat32;
  const Buffer values =
      (tensor == kAbsent ? Array::filled(type, {channels}, 0) : graph_.constant(tensor)).data;
  const std::byte* data =
      until_packed_.emplace_back(Buffer::copy_of(values.data(), values.size())).data();
  packed_.add_layer(data, graph_, layer);
  // Only the number of scales matters to XNNPACK: it takes the bias in the accumulator's units.
  return define(type, {channels}, {std::vector<float>(scales, 1), std::vector<int64_t>(scales, 0)},
                data);
}

uint32_t SubgraphBuilder::temporary(const Value& model, const Shape& shape) {
  return define(model.type, shape, *model.quantization, nullptr);
}

uint32_t SubgraphBuilder::reshaped(uint32_t source, const Value& model, const Shape& shape) {
  const uint32_t result = temporary(model, shape);
  check(xnn_define_static_reshape(subgraph(), shape.size(), dimensions_of(shape).data(), source,
                                  result, 0),
        "reshape");
  return result;
}

uint32_t SubgraphBuilder::converted(uint32_t source, uint32_t target) {
  check(xnn_define_unary(subgraph(), xnn_unary_convert, nullptr, source, target, 0), "convert");
  return target;
}

uint32_t SubgraphBuilder::rounded(uint32_t source, const Shape& shape, size_t axes) {
  uint32_t result = 0;
  check(xnn_define_dynamically_quantized_tensor_value(subgraph(), xnn_datatype_qdint8, shape.size(),
                                                      axes, dimensions_of(shape).data(),
                                                      XNN_INVALID_VALUE_ID, 0, &result),
        "define a tensor");
  return converted(source, result);
}

uint32_t SubgraphBuilder::real_value(TensorId tensor) {
  if (!is_8bit(graph_.value(tensor).type)) return value(tensor);
  return converted(value(tensor), real_result(tensor));
}

uint32_t SubgraphBuilder::real_result(TensorId tensor) {
  const Value& v = graph_.value(tensor);
  return is_8bit(v.type) ? define(DataType::kFloat32, v.shape, {}, nullptr) : value(tensor);
}

xnn_status SubgraphBuilder::store_real(uint32_t result, TensorId tensor) {
  if (result == value(tensor)) return xnn_status_success;
  return xnn_define_unary(subgraph(), xnn_unary_convert, nullptr, result, value(tensor), 0);
}

}  // namespace pare::xnnpack
