#include "runtime/model/model.h"

#include <algorithm>

namespace pare {

Tensor Tensor::constant(Array values, std::string name) {
  return {.name = std::move(name),
          .type = values.type,
          .shape = std::move(values.shape),
          .data = values.data.is_null() ? Buffer::copy_of(nullptr, 0) : std::move(values.data)};
}

Shape Tensor::signature() const {
  Shape result = shape;
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if ((dynamic_axes >> axis) & 1U) result[axis] = kDynamic;
  }
  return result;
}

void Tensor::set_signature(const Shape& signature) {
  shape = signature;
  dynamic_axes = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != kDynamic) continue;
    shape[axis] = 1;
    dynamic_axes |= 1U << axis;
  }
}

Array Tensor::values() const {
  require(is_constant(), "tensor '{}' must be a constant", name);
  if (!sparsity) return {type, shape, data};
  AlignedBytes dense(byte_count(type, shape));
  densify_values(*sparsity, shape, size_of(type), data.data(), dense.data());
  return {type, shape, std::move(dense).freeze()};
}

bool Node::has_side_effects() const {
  switch (op) {
    case Op::ASSIGN_VARIABLE:
    case Op::READ_VARIABLE:
    case Op::CALL_ONCE:
    case Op::HASHTABLE_IMPORT:
    case Op::HASHTABLE_FIND:
    case Op::HASHTABLE_SIZE:
    case Op::MULTINOMIAL:
    case Op::RANDOM_STANDARD_NORMAL:
    case Op::RANDOM_UNIFORM:
    case Op::STABLEHLO_CUSTOM_CALL:
    case Op::DELEGATE:
      return true;
    default:
      return may_change_state || op > Op::MAX;
  }
}

TensorId Subgraph::add_tensor(Tensor tensor) {
  tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(tensors.size() - 1);
}

std::vector<NodeId> Subgraph::producers() const {
  std::vector<NodeId> result(tensors.size(), kAbsent);
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    for (const TensorId output : nodes[id].outputs) result[output] = id;
  }
  return result;
}

std::vector<std::vector<NodeId>> Subgraph::consumers() const {
  std::vector<std::vector<NodeId>> result(tensors.size());
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    for (const TensorId input : nodes[id].inputs) {
      if (input != kAbsent) result[input].push_back(id);
    }
  }
  return result;
}

std::string Subgraph::name_of(const Node& node) const {
  return node.outputs.empty() ? "" : tensors[node.outputs.front()].name;
}

std::string Subgraph::describe(const Node& node) const {
  return fmt::format("{} '{}'", op_name(node), name_of(node));
}

const Buffer* Model::find_metadata(std::string_view name) const {
  const auto found = std::ranges::find(metadata, name, &Metadata::name);
  return found == metadata.end() ? nullptr : &found->data;
}

void Model::set_metadata(const std::string& name, Buffer data) {
  std::erase_if(metadata, [&](const Metadata& entry) { return entry.name == name; });
  metadata.push_back({name, std::move(data)});
}

std::string name_of(Op op) {
  const std::string name = fb::EnumNameOp(op);
  return name.empty() ? fmt::format("builtin op {}", static_cast<int>(op)) : name;
}

std::string op_name(const Node& node) {
  return node.op == Op::CUSTOM ? node.custom_name : name_of(node.op);
}

}  // namespace pare
