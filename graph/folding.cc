// The part of Builder that infers shapes and evaluates what is already known.
#include <algorithm>

#include "graph/builder.h"
#include "runtime/ops/constant_value.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

// A fold may make a result this many times the size of its operands, plus a fixed allowance.
constexpr size_t kGrowthFactor = 4;
constexpr size_t kGrowthAllowance = 1 << 20;
// Of all folds together, so that a chain of them cannot multiply that.
constexpr size_t kTotalGrowth = size_t{512} << 20;
// Longer integer tensors are data, and no part of shape arithmetic.
constexpr int64_t kLongestPartial = 64;

std::vector<const Tensor*> pointers_to(const std::vector<Tensor>& tensors) {
  std::vector<const Tensor*> pointers;
  for (const Tensor& tensor : tensors) pointers.push_back(&tensor);
  return pointers;
}

// Whether the op only moves elements of this operand, so that unknown ones stay recognizable.
bool moves_operand(Op op, size_t operand) {
  switch (op) {
    case Op::PACK:
    case Op::CONCATENATION:
      return true;
    case Op::SPLIT:
      return operand == 1;
    case Op::CAST:
      return operand == 0;
    default:
      return operand == 0 && only_moves(op);
  }
}

bool is_short_list(const Tensor& tensor) {
  return is_index(tensor.type) && tensor.dynamic_axes == 0 &&
         element_count(tensor.shape) <= kLongestPartial;
}

}  // namespace

std::vector<Tensor> Builder::infer_outputs(const Node& node,
                                           const std::vector<DataType>& types) const {
  const OpDef* def = find_op(node);
  if (!def) fail("Pare has no shape rule for {}", op_name(node));
  std::vector<Tensor> outputs;
  for (const DataType type : types) outputs.push_back({.type = type});
  std::vector<Value> values;
  values.reserve(node.inputs.size() + outputs.size());
  OpContext context{&node};
  for (const TensorId id : node.inputs) {
    if (id == kAbsent) {
      context.inputs.push_back(nullptr);
      continue;
    }
    const Tensor& tensor = tensors_[id].tensor;
    Value& value = values.emplace_back(Value::describing(tensor, tensor.signature()));
    if (const auto known = partial_.find(id); known != partial_.end()) {
      value.view(known->second.data);
      value.partial = true;
    } else if (tensor.is_constant() && !tensor.sparsity) {
      value.view(tensor.data);
    }
    context.inputs.push_back(&value);
  }
  for (const Tensor& output : outputs)
    context.outputs.push_back(&values.emplace_back(Value::describing(output, {})));
  infer(*def, context);
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].type = context.outputs[i]->type;
    outputs[i].set_signature(context.outputs[i]->shape);
  }
  return outputs;
}

std::optional<std::vector<Array>> Builder::fold(const Node& node,
                                                const std::vector<Tensor>& outputs) {
  if (is_storage_op(node.op) || node.op == Op::CUSTOM) return std::nullopt;
  std::vector<const Tensor*> inputs;
  size_t given = 0;
  for (const TensorId id : node.inputs) {
    inputs.push_back(id == kAbsent ? nullptr : &tensors_[id].tensor);
    if (id == kAbsent) continue;
    if (!Wire(*this, id).is_constant()) return std::nullopt;
    given += inputs.back()->data.size();
  }
  size_t needed = 0;
  for (const Tensor& output : outputs) needed += byte_count(output.type, output.shape);
  const size_t growth = needed - std::min(needed, given);
  if (needed > kGrowthAllowance + kGrowthFactor * given || folded_growth_ + growth > kTotalGrowth)
    return std::nullopt;
  folded_growth_ += growth;
  if (node.op == Op::RESHAPE)
    return {{{inputs[0]->type, outputs[0].shape, inputs[0]->data}}};  // shares the bytes
  try {
    return evaluate(node, inputs, pointers_to(outputs));
  } catch (const Error&) {
    return std::nullopt;  // a type that only casts will make runnable, or a fault for the run to
                          // report
  }
}

// Empty unless the node rearranges a constant, by small constants.
std::string Builder::fold_key(const Node& node) const {
  if (node.op == Op::CAST || !moves_operand(node.op, node.op == Op::SPLIT ? 1 : 0)) return "";
  std::string key;
  bool has_weights = false;
  for (const TensorId id : node.inputs) {
    if (id == kAbsent || !tensors_[id].tensor.is_constant()) return "";
    const Tensor& tensor = tensors_[id].tensor;
    has_weights = has_weights || !is_short_list(tensor);
    key += is_short_list(tensor) ? fmt::format("{}{}{} ", name_of(tensor.type),
                                               to_string(tensor.shape), tensor.data.text())
                                 : fmt::format("#{} ", id);
  }
  return has_weights ? key + name_of(node.op) + node.options.bytes() : "";
}

std::vector<Array> Builder::fold_partly(const Node& node,
                                        const std::vector<Tensor>& outputs) const {
  if (!std::ranges::all_of(outputs, is_short_list)) return {};
  if (node.op == Op::SHAPE) {
    Shape sizes = tensors_[node.inputs[0]].tensor.signature();
    std::ranges::replace(sizes, kDynamic, static_cast<int32_t>(kUnknown));
    return {Array::vector(sizes).cast(outputs[0].type)};
  }
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == kAbsent) return {};
    Tensor& input = inputs.emplace_back(tensors_[node.inputs[i]].tensor);
    if (!is_short_list(input) || (!input.is_constant() && !moves_operand(node.op, i))) return {};
    if (input.is_constant()) continue;
    const auto known = partial_.find(node.inputs[i]);
    input.data =
        (known != partial_.end() ? known->second : Array::filled(input.type, input.shape, kUnknown))
            .data;
  }
  return evaluate(node, pointers_to(inputs), pointers_to(outputs));
}

}  // namespace pare
