#include "graph/tflite/sparse_storage.h"

#include <algorithm>
#include <map>
#include <optional>

#include "graph/edit.h"
#include "graph/tflite/by_content.h"
#include "graph/tflite/sparse_layout.h"
#include "graph/tflite/zero_signs.h"
#include "runtime/ops/constant_value.h"

namespace pare {
namespace {

// Upper bounds on what a file spends on a sparse tensor's levels, and on one more tensor with the
// node that reads it, apart from the tensor's name.
constexpr size_t kLevelTableBytes = 256;
constexpr size_t kStepTableBytes = 256;
constexpr std::string_view kSparseSuffix = "/sparse";
constexpr std::string_view kSignedSuffix = "/int8";

// True if the graph changed.
bool expand_sparse_tensors(Subgraph& graph, ZeroSigns& signs) {
  std::vector<bool> was_sparse(graph.tensors.size());
  for (size_t id = 0; id < graph.tensors.size(); ++id) {
    Tensor& tensor = graph.tensors[id];
    if (!tensor.sparsity) continue;
    tensor.data = signs.restore(tensor.values()).data;
    tensor.sparsity = nullptr;
    was_sparse[id] = true;
  }
  const Constants constants(graph);
  std::vector<std::pair<TensorId, Buffer>> unpacked;
  std::vector<Node> kept;
  for (Node node : graph.nodes) {
    const bool unpacks = constants.unpacks(node) && was_sparse[constants.stored_as(node.inputs[0])];
    if (unpacks && node.op != Op::DEQUANTIZE) {
      unpacked.emplace_back(node.outputs[0], constants.value(node.outputs[0]).data);
      continue;
    }
    // Reading sparse weights directly takes a later version of an op.
    if (node.input(1) != kAbsent && was_sparse[node.input(1)]) node.version = 0;
    kept.push_back(std::move(node));
  }
  for (auto& [id, data] : unpacked) graph.tensors[id].data = std::move(data);
  graph.nodes = std::move(kept);
  return std::ranges::count(was_sparse, true) > 0;
}

// Stock's DENSIFY has no uint8 kernel and fills with zero bytes, so uint8 weights are stored as
// int8 distances from their zero point, which QUANTIZE adds again.
std::optional<Array> values_to_store(const Tensor& tensor) {
  if (tensor.type != DataType::kUInt8) return tensor.values();
  std::vector<int8_t> distances;
  for (const uint8_t value : tensor.data.as<uint8_t>()) {
    const int32_t distance = value - tensor.quantization.zero_point();
    if (distance < INT8_MIN || distance > INT8_MAX) return std::nullopt;
    distances.push_back(static_cast<int8_t>(distance));
  }
  return Array::of(tensor.shape, std::move(distances));
}

// Nothing unless it makes the file smaller.
std::optional<Tensor> sparse_form(const Tensor& tensor, bool quantizes, ZeroSigns& signs) {
  const size_t budget = tensor.data.size();
  const std::optional<Array> values = values_to_store(tensor);
  if (!values) return std::nullopt;
  const size_t element_size = size_of(values->type);
  const size_t steps = quantizes ? 2 : 1;
  const size_t overhead = kLevelTableBytes + steps * (kStepTableBytes + tensor.name.size());
  const std::vector<uint8_t> nonzero = find_nonzeros(*values, false);
  const auto zeros = static_cast<size_t>(std::ranges::count(nonzero, 0));
  if (zeros * element_size <= overhead || zeros == nonzero.size()) return std::nullopt;

  const std::vector<uint8_t> nonzero_bits = find_nonzeros(*values, true);
  const SparseLayout plain = smallest_layout(nonzero_bits, tensor.shape, element_size);
  if (nonzero != nonzero_bits) {
    const SparseLayout unsigned_zeros = smallest_layout(nonzero, tensor.shape, element_size);
    const size_t bytes = unsigned_zeros.bytes + ZeroSigns::bytes_for(zeros);
    if (bytes < plain.bytes && bytes + overhead < budget) {
      signs.add(*values);
      return encode(*values, nonzero, unsigned_zeros);
    }
  }
  if (plain.bytes + overhead >= budget) return std::nullopt;
  return encode(*values, nonzero_bits, plain);
}

// Makes the constant `id` the result of nodes that unpack `sparse`, and appends those to `nodes`.
void unpack_into(Subgraph& graph, TensorId id, Tensor sparse, bool quantizes,
                 std::vector<Node>& nodes) {
  graph.tensors[id].data = {};
  const Tensor dense = graph.tensors[id];
  sparse.name = dense.name + std::string(kSparseSuffix);
  TensorId unpacked = id;
  if (quantizes) {
    sparse.quantization = Quantization::per_tensor(
        dense.quantization.scale(),
        dense.type == DataType::kUInt8 ? 0 : dense.quantization.zero_point());
    unpacked = graph.add_tensor({.name = dense.name + std::string(kSignedSuffix),
                                 .type = DataType::kInt8,
                                 .shape = dense.shape,
                                 .quantization = sparse.quantization});
  }
  nodes.push_back({Op::DENSIFY, {graph.add_tensor(std::move(sparse))}, {unpacked}});
  if (unpacked != id) nodes.push_back({Op::QUANTIZE, {unpacked}, {id}});
}

// How all constants with the same bytes are stored.
struct SharedForm {
  Tensor first;
  bool may_be_sparse = true;
  std::optional<Tensor> sparse;
};

}  // namespace

void store_dense(Model& model) {
  ZeroSigns signs = ZeroSigns::take_from(model);
  bool changed = false;
  for (Subgraph& graph : model.subgraphs) changed |= expand_sparse_tensors(graph, signs);
  if (changed) tidy(model);
}

void store_sparse(Model& model, UnpackingRule rule) {
  store_dense(model);
  // Equal weights are stored once. They stay so only if all of them take one form.
  std::map<std::string_view, SharedForm, ByContent> forms;
  for (const Subgraph& graph : model.subgraphs) {
    const std::vector<Unpacking> ways = rule(graph, &graph == &model.main());
    const std::vector<std::vector<NodeId>> consumers = graph.consumers();
    for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
      const Tensor& tensor = graph.tensors[id];
      if (!tensor.is_constant() || consumers[id].empty()) continue;
      SharedForm& form = forms.try_emplace(tensor.data.text(), SharedForm{tensor}).first->second;
      form.may_be_sparse &= ways[id] != Unpacking::kNone && tensor.shape == form.first.shape &&
                            tensor.type == form.first.type &&
                            tensor.quantization.same_grid(form.first.quantization);
    }
  }
  ZeroSigns signs;
  bool changed = false;
  for (Subgraph& graph : model.subgraphs) {
    const Subgraph dense = graph;
    const std::vector<Unpacking> ways = rule(dense, &graph == &model.main());
    std::vector<Node> unpacking;
    for (TensorId id = 0; id < std::ssize(dense.tensors); ++id) {
      const Tensor& tensor = dense.tensors[id];
      if (ways[id] == Unpacking::kNone) continue;
      SharedForm& form = forms.at(tensor.data.text());
      const bool quantizes = ways[id] == Unpacking::kDensifyAndQuantize;
      if (form.may_be_sparse && !form.sparse) form.sparse = sparse_form(tensor, quantizes, signs);
      form.may_be_sparse = form.sparse.has_value();
      if (form.sparse) unpack_into(graph, id, *form.sparse, quantizes, unpacking);
    }
    graph.nodes.insert(graph.nodes.begin(), unpacking.begin(), unpacking.end());
    changed |= !unpacking.empty();
  }
  signs.store_in(model);
  if (changed) tidy(model);
}

}  // namespace pare
