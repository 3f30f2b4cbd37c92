#include "runtime/model/validate.h"

#include <algorithm>
#include <cmath>

#include "runtime/base/limits.h"

namespace pare {
namespace {

void validate_quantization(const Tensor& tensor) {
  const Quantization& q = tensor.quantization;
  require(q.zero_points.size() == q.scales.size(), "it has {} scales but {} zero points",
          q.scales.size(), q.zero_points.size());
  if (q.per_channel()) {
    require(q.axis >= 0 && q.axis < rank_of(tensor.shape) &&
                tensor.shape[q.axis] == std::ssize(q.scales),
            "its {} scales do not match axis {} of its shape", q.scales.size(), q.axis);
  }
  if (!tensor.is_quantized()) return;
  const IntegerRange range = range_of(is_8bit(tensor.type) ? tensor.type : DataType::kInt16);
  for (size_t i = 0; i < q.scales.size(); ++i) {
    require(std::isfinite(q.scales[i]) && q.scales[i] >= 0, "it has the scale {}", q.scales[i]);
    require(q.zero_points[i] >= range.min && q.zero_points[i] <= range.max,
            "its zero point {} is out of range", q.zero_points[i]);
  }
}

void validate_tensor(const Tensor& tensor) {
  require(rank_of(tensor.shape) <= limits::kRank, "its rank {} is over the limit of {}",
          tensor.shape.size(), limits::kRank);
  const size_t bytes = byte_count(tensor.type, tensor.shape);
  const size_t width = size_of(tensor.type);
  validate_quantization(tensor);
  require(tensor.type != DataType::kString || !tensor.is_variable,
          "a variable cannot hold strings");
  if (tensor.sparsity) {
    require(tensor.is_constant() && width > 0 && tensor.type != DataType::kString,
            "only a constant of whole bytes can be sparse");
    validate_sparsity(*tensor.sparsity, tensor.shape, tensor.data.size() / width);
  } else if (tensor.is_constant() && tensor.type == DataType::kInt4) {
    require(static_cast<int64_t>(tensor.data.size()) >= (element_count(tensor.shape) + 1) / 2,
            "it holds {} bytes, too few for its shape", tensor.data.size());
  } else if (tensor.is_constant() && width > 0) {
    require(tensor.data.size() == bytes, "it holds {} bytes, but its shape needs {}",
            tensor.data.size(), bytes);
  }
  if (tensor.type == DataType::kBool) {
    require(std::ranges::all_of(tensor.data.as<uint8_t>(), [](uint8_t byte) { return byte <= 1; }),
            "it holds booleans that are neither 0 nor 1");
  }
}

void validate_ids(const Subgraph& graph, const std::vector<TensorId>& ids, TensorId lowest) {
  for (const TensorId id : ids) {
    require(id >= lowest && id < std::ssize(graph.tensors), "it refers to tensor {} of {}", id,
            graph.tensors.size());
  }
}

void validate_dataflow(const Subgraph& graph) {
  std::vector<bool> written(graph.tensors.size());
  const auto write = [&](TensorId id) {
    require(!written[id] && !graph.tensors[id].is_constant(),
            "tensor '{}' gets its value from two places", graph.tensors[id].name);
    written[id] = true;
  };
  const auto read = [&](TensorId id) {
    const Tensor& tensor = graph.tensors[id];
    require(written[id] || tensor.is_constant() || tensor.is_variable,
            "tensor '{}' is read before anything writes it", tensor.name);
  };
  for (const TensorId input : graph.inputs) write(input);
  for (const Node& node : graph.nodes) {
    for (const TensorId input : node.inputs) {
      if (input != kAbsent) read(input);
    }
    for (const TensorId output : node.outputs) write(output);
  }
  for (const TensorId output : graph.outputs) read(output);
}

void validate_subgraph(const Subgraph& graph) {
  require(graph.nodes.size() <= limits::kNodes, "{} nodes are over the limit of {}",
          graph.nodes.size(), limits::kNodes);
  size_t unstored_bytes = 0;
  for (const Tensor& tensor : graph.tensors) {
    with_context([&] { return fmt::format("tensor '{}'", tensor.name); },
                 [&] { validate_tensor(tensor); });
    if (tensor.sparsity || tensor.is_variable)
      unstored_bytes += byte_count(tensor.type, tensor.shape);
    require(unstored_bytes <= limits::kArenaBytes,
            "its sparse weights and state unpack to more than the limit of {} MiB",
            limits::kArenaBytes >> 20);
    if (tensor.extras) {
      validate_ids(graph, {tensor.extras->details.scales, tensor.extras->details.zero_points},
                   kAbsent);
    }
  }
  validate_ids(graph, graph.inputs, 0);
  validate_ids(graph, graph.outputs, 0);
  for (const Node& node : graph.nodes) {
    with_context([&] { return op_name(node); },
                 [&] {
                   validate_ids(graph, node.inputs, kAbsent);
                   validate_ids(graph, node.outputs, 0);
                   validate_ids(graph, node.intermediates, 0);
                 });
  }
  validate_dataflow(graph);
}

}  // namespace

void validate(const Model& model) {
  require(!model.subgraphs.empty(), "the model has no graph");
  for (const Subgraph& graph : model.subgraphs) validate_subgraph(graph);
  for (const Signature& signature : model.signatures) {
    require(signature.subgraph >= 0 && signature.subgraph < std::ssize(model.subgraphs),
            "signature '{}' refers to a missing graph", signature.key);
    for (const auto* list : {&signature.inputs, &signature.outputs}) {
      for (const NamedTensor& entry : *list) {
        validate_ids(model.subgraphs[signature.subgraph], {entry.tensor}, 0);
      }
    }
  }
}

}  // namespace pare
