#include "runtime/delegates/xnnpack/subgraph_builder.h"

#include "runtime/delegates/xnnpack/non_finite.h"

namespace pare::xnnpack {

void check(xnn_status status, std::string_view action) {
  require(status == xnn_status_success,
          "XNNPACK failed to {} (status {}). Try the reference backend", action,
          static_cast<int>(status));
}

std::vector<size_t> dimensions_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

SubgraphBuilder::SubgraphBuilder(const GraphView& graph, const Partition& partition)
    : graph_(graph), subgraph_(nullptr, xnn_delete_subgraph) {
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

uint32_t SubgraphBuilder::weights(TensorId tensor, const Shape& shape, size_t channel_axis) {
  const Value& v = graph_.value(tensor);
  Quantization quantization = *v.quantization;
  quantization.axis = static_cast<int32_t>(channel_axis);
  const std::byte* data = until_packed_.emplace_back(graph_.constant(tensor).data).data();
  return define(v.type, shape, quantization, data);
}

uint32_t SubgraphBuilder::bias(TensorId tensor, const Value& input, const Value& weights,
                               int32_t channels) {
  const DataType type = input.type == DataType::kFloat32 ? input.type : DataType::kInt32;
  const Array values =
      tensor == kAbsent ? Array::filled(type, {channels}, 0) : graph_.constant(tensor);
  // Only the number of scales matters to XNNPACK: it takes the bias in the accumulator's units.
  const size_t scales = weights.quantization->scales.size();
  const Quantization unit{std::vector<float>(scales, 1), std::vector<int64_t>(scales, 0)};
  const std::byte* data = until_packed_.emplace_back(values.data).data();
  return define(type, {channels}, unit, data);
}

uint32_t SubgraphBuilder::temporary(const Value& model, const Shape& shape) {
  return define(model.type, shape, *model.quantization, nullptr);
}

}  // namespace pare::xnnpack
