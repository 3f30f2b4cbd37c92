#include "graph/builder.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/origin.h"
#include "runtime/base/limits.h"
#include "runtime/ops/op.h"

namespace pare {
namespace {

std::vector<TensorId> ids_of(const Wires& wires) {
  std::vector<TensorId> ids;
  for (const Wire& wire : wires) ids.push_back(wire.id());
  return ids;
}

std::vector<Tensor> tensors_of(const Wires& wires) {
  std::vector<Tensor> tensors;
  for (const Wire& wire : wires) tensors.push_back(wire ? wire.tensor() : Tensor());
  return tensors;
}

}  // namespace

const Tensor& Wire::tensor() const {
  require(builder_ != nullptr, "an operand is missing");
  return builder_->tensors_[id_].tensor;
}

bool Wire::is_constant() const {
  return builder_ && tensor().is_constant() && !tensor().is_variable && !tensor().sparsity &&
         !tensor().is_quantized() && size_of(type()) > 0;
}

std::optional<double> Wire::uniform_value() const {
  if (!is_constant() || tensor().data.empty() || type() == DataType::kString) return std::nullopt;
  // A bias of zeros that is to go back to its variable must not be taken for nothing.
  if (has_way_back(tensor()) && element_count(tensor().shape) > 1) return std::nullopt;
  const Buffer& data = tensor().data;
  const size_t width = size_of(type());
  if (std::memcmp(data.data(), data.data() + width, data.size() - width) != 0) return std::nullopt;
  double value = 0;
  convert_values(type(), data.data(), DataType::kFloat64, &value, 1);
  return value;
}

std::vector<int64_t> Wire::partial_ints() const {
  if (is_constant()) return values().to_vector<int64_t>();
  require(is_static(shape()), "the length of '{}' must be known", tensor().name);
  const auto known = builder_->partial_.find(id_);
  return known != builder_->partial_.end() ? known->second.to_vector<int64_t>()
                                           : std::vector<int64_t>(element_count(shape()), kUnknown);
}

const Node* Wire::producer() const {
  if (!builder_) return nullptr;
  const NodeId id = builder_->tensors_[id_].producer;
  return id == kAbsent ? nullptr : builder_->node(id);
}

bool Wire::is(Op op) const {
  return producer() && producer()->op == op && producer()->activation() == Activation::NONE;
}

Wires Wire::operands() const {
  Wires wires;
  for (const TensorId id : producer()->inputs) wires.emplace_back(*builder_, id);
  return wires;
}

bool Wire::has_one_use() const { return builder_->tensors_[id_].uses == 1; }

Builder::Builder(Subgraph graph) : frame_(std::move(graph)) {
  for (Tensor& tensor : std::exchange(frame_.tensors, {})) tensors_.push_back({std::move(tensor)});
  for (Node& node : std::exchange(frame_.nodes, {})) link(std::move(node));
  Wires outputs;
  for (const TensorId id : std::exchange(frame_.outputs, {})) outputs.emplace_back(*this, id);
  set_outputs(outputs);
}

Wire Builder::add_tensor(Tensor tensor) {
  tensors_.push_back({std::move(tensor)});
  return {*this, static_cast<TensorId>(tensors_.size() - 1)};
}

Wire Builder::new_tensor(Tensor tensor, std::string_view role) {
  if (tensor.name.empty())
    tensor.name = hint_.empty() ? std::string(role) : fmt::format("{}/{}", hint_, role);
  return add_tensor(std::move(tensor));
}

Wire Builder::add_input(std::string name, DataType type, const Shape& signature) {
  require(rank_of(signature) <= limits::kRank, "rank {} is over the limit of {}", signature.size(),
          limits::kRank);
  Tensor tensor{.name = std::move(name), .type = type};
  tensor.set_signature(signature);
  byte_count(type, tensor.shape);
  const Wire wire = new_tensor(std::move(tensor), "input");
  frame_.inputs.push_back(wire.id());
  return wire;
}

Wire Builder::add_constant(Array values) {
  require(rank_of(values.shape) <= limits::kRank, "rank {} is over the limit of {}",
          values.shape.size(), limits::kRank);
  const Wire wire = new_tensor(Tensor::constant(std::move(values)), "constant");
  maybe_unused_.push_back(wire.id());
  return wire;
}

void Builder::set_inputs(const Wires& inputs) { frame_.inputs = ids_of(inputs); }

void Builder::set_outputs(const Wires& outputs) {
  for (const TensorId id : frame_.outputs) {
    --tensors_[id].uses;
    tensors_[id].is_output = false;
  }
  frame_.outputs = ids_of(outputs);
  for (const TensorId id : frame_.outputs) {
    ++tensors_[id].uses;
    tensors_[id].is_output = true;
  }
}

void Builder::link(Node node) {
  require(nodes_.size() < 2 * limits::kNodes, "the graph grows past the limit of {} nodes",
          limits::kNodes);
  const NodeId id = node_count();
  for (const TensorId input : node.inputs) {
    if (input == kAbsent) continue;
    ++tensors_[input].uses;
    tensors_[input].readers.push_back(id);
  }
  for (const TensorId output : node.outputs) tensors_[output].producer = id;
  nodes_.push_back({std::move(node), position_.value_or(id)});
}

Wires Builder::add_opaque_node(Node node, const Wires& inputs, const std::vector<Tensor>& outputs) {
  Wires results;
  for (const Tensor& output : outputs) results.push_back(new_tensor(output, op_name(node)));
  node.inputs = ids_of(inputs);
  node.outputs = ids_of(results);
  node.version = 0;
  link(std::move(node));
  return results;
}

Wires Builder::add_node(Node node, const Wires& inputs, const std::vector<DataType>& types) {
  node.inputs = ids_of(inputs);
  const std::string key = fold_key(node);
  if (const auto known = folds_.find(key);
      known != folds_.end() && std::ranges::all_of(known->second, &Wire::is_constant))
    return known->second;
  std::vector<Tensor> outputs = infer_outputs(node, types);
  std::optional<std::vector<Array>> folded = fold(node, outputs);
  const std::vector<Array> partial = folded ? std::vector<Array>() : fold_partly(node, outputs);
  const auto is_known = [](const Array& values) {
    return std::ranges::count(values.to_vector<int64_t>(), kUnknown) == 0;
  };

  // A range from training stays true of weights that are only rearranged.
  const bool rearranges = node.op == Op::RESHAPE || node.op == Op::TRANSPOSE;
  Wires results = folded ? Wires(outputs.size()) : add_opaque_node(node, inputs, outputs);
  for (size_t i = 0; i < results.size(); ++i) {
    if (folded) {
      results[i] = add_constant((*folded)[i]);
      annotate(results[i]).origin = Origin::of_fold({node, tensors_of(inputs), outputs, i});
      if (rearranges) annotate(results[i]).quantization = inputs[0].tensor().quantization;
    } else if (!partial.empty() && is_known(partial[i])) {
      results[i] = add_constant(partial[i]);
    } else if (!partial.empty()) {
      partial_[results[i].id()] = partial[i];
    }
  }
  if (folded && !key.empty()) folds_[key] = results;
  return results;
}

void Builder::replace(Wire old, Wire replacement) {
  require(replacement.type() == old.type() && are_compatible(replacement.shape(), old.shape()),
          "internal error: the type or shape of '{}' changed. Please report this",
          old.tensor().name);
  TensorEntry& from = tensors_[old.id()];
  TensorEntry& to = tensors_[replacement.id()];
  for (const NodeId reader : std::exchange(from.readers, {})) {
    if (nodes_[reader].removed) continue;
    std::ranges::replace(nodes_[reader].node.inputs, old.id(), replacement.id());
    to.readers.push_back(reader);
  }
  if (std::exchange(from.is_output, false)) {
    std::ranges::replace(frame_.outputs, old.id(), replacement.id());
    to.is_output = true;
  }
  to.uses += std::exchange(from.uses, 0);
  if (from.producer != kAbsent) remove_if_unused(from.producer);
}

void Builder::remove_if_unused(NodeId id) {
  for (std::vector<NodeId> pending = {id}; !pending.empty();) {
    NodeEntry& entry = nodes_[pending.back()];
    pending.pop_back();
    const auto is_used = [&](TensorId output) { return tensors_[output].uses > 0; };
    if (entry.removed || std::ranges::any_of(entry.node.outputs, is_used) ||
        entry.node.has_side_effects())
      continue;
    entry.removed = true;
    for (const TensorId input : entry.node.inputs) {
      if (input == kAbsent || --tensors_[input].uses > 0) continue;
      maybe_unused_.push_back(input);
      if (tensors_[input].producer != kAbsent) pending.push_back(tensors_[input].producer);
    }
  }
}

void Builder::remove_unused(NodeId first) {
  for (NodeId id = node_count() - 1; id >= first; --id) remove_if_unused(id);
}

void Builder::release_unused_constants() {
  for (const TensorId id : std::exchange(maybe_unused_, {})) {
    TensorEntry& entry = tensors_[id];
    if (entry.uses == 0 && entry.tensor.is_constant() && !entry.tensor.is_quantized())
      entry.tensor.data = {};
  }
}

std::vector<NodeId> Builder::execution_order() const {
  std::vector<NodeId> roots(nodes_.size());
  std::iota(roots.begin(), roots.end(), 0);
  std::ranges::stable_sort(roots, {}, [&](NodeId id) { return nodes_[id].position; });
  std::vector<bool> seen(nodes_.size());
  std::vector<NodeId> order;
  std::vector<std::pair<NodeId, size_t>> path;  // a node, and the next operand to look at
  const auto visit = [&](NodeId id) {
    if (id == kAbsent || nodes_[id].removed || seen[id]) return;
    seen[id] = true;
    path.emplace_back(id, 0);
  };
  for (const NodeId root : roots) {
    for (visit(root); !path.empty();) {
      const auto [id, next] = path.back();
      const std::vector<TensorId>& inputs = nodes_[id].node.inputs;
      if (next == inputs.size()) {
        order.push_back(id);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      if (inputs[next] != kAbsent) visit(tensors_[inputs[next]].producer);
    }
  }
  return order;
}

Subgraph Builder::finish() && {
  remove_unused();
  for (const NodeId id : execution_order()) frame_.nodes.push_back(std::move(nodes_[id].node));
  for (TensorEntry& entry : tensors_) frame_.tensors.push_back(std::move(entry.tensor));
  return std::move(frame_);
}

}  // namespace pare
