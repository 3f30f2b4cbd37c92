#include "graph/targets/table.h"

#include <bit>

#include "graph/tflite/op_versions.h"
#include "runtime/ops/traits.h"

namespace pare {

const Tensor& NodeFacts::in(size_t operand) const {
  require(has(operand), "it lacks operand {}", operand);
  return graph.tensors[node.inputs[operand]];
}

const Tensor& NodeFacts::out() const {
  require(!node.outputs.empty(), "it has no output");
  return graph.tensors[node.outputs[0]];
}

const Tensor& NodeFacts::data() const {
  const OpRule* rule = stock_rule(node.op);
  return in(rule ? std::countr_zero(rule->data) : 0);
}

std::vector<const Tensor*> NodeFacts::tensors() const {
  const NodeTensors both = NodeTensors::of(graph, node);
  std::vector<const Tensor*> all = both.inputs;
  all.insert(all.end(), both.outputs.begin(), both.outputs.end());
  std::erase(all, nullptr);
  return all;
}

int NodeFacts::highest_rank() const {
  int highest = 0;
  for (const Tensor* tensor : tensors()) highest = std::max(highest, rank_of(tensor->shape));
  return highest;
}

int NodeFacts::computed_inputs() const {
  return static_cast<int>(std::ranges::count_if(
      node.inputs, [&](TensorId id) { return id != kAbsent && !graph.tensors[id].is_constant(); }));
}

bool NodeFacts::reads_a_tensor_twice() const {
  std::set<TensorId> seen;
  return std::ranges::any_of(node.inputs, [&](TensorId id) {
    return id != kAbsent && !graph.tensors[id].is_constant() && !seen.insert(id).second;
  });
}

bool NodeFacts::is_hybrid() const { return is_float(data().type) && !is_float(in(1).type); }

int NodeFacts::version() const {
  return node.version > 0 ? node.version : lowest_version(graph, node);
}

std::vector<int32_t> NodeFacts::constant_ints(size_t operand, std::string_view role) const {
  require(in(operand).type == DataType::kInt32 && in(operand).is_constant(),
          "its {} must be an int32 constant", role);
  return in(operand).values().to_vector<int32_t>();
}

void NodeFacts::require_constant(size_t operand, std::string_view role) const {
  require(in(operand).is_constant(), "its {} must be constant", role);
}

void NodeFacts::require_data_among(TypeSet types) const {
  if (types == kAnyType) return;
  require(is_among(data().type, types), "it has no kernel for {}", name_of(data().type));
}

void NodeFacts::require_version(int newest) const {
  require(version() <= newest, "its op version is {}, where {} is the highest", version(), newest);
}

void NodeFacts::require_rank(int highest) const {
  require(highest_rank() <= highest, "it has a tensor of {} axes, where {} is the most",
          highest_rank(), highest);
}

void NodeFacts::require_no_activation() const {
  require(node.activation() == Activation::NONE, "it may not have a fused activation");
}

void NodeFacts::require_true_depth_multiplier() const {
  const int64_t multiplier = options<fb::DepthwiseOptions>().depth_multiplier();
  require(in(0).shape.at(3) * multiplier == in(1).shape.at(3),
          "its depth multiplier does not match its filter");
}

Refusal refusal_by(const std::function<void()>& check) {
  try {
    check();
  } catch (const Error& rule) {
    return rule.what();
  }
  return std::nullopt;
}

}  // namespace pare
