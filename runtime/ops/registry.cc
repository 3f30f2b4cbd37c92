#include "runtime/ops/registry.h"

#include <algorithm>
#include <deque>
#include <tuple>

#include "runtime/ops/traits.h"

namespace pare {
namespace {

auto key_of(const OpDef& def) { return std::tuple(def.op, def.custom_name); }

}  // namespace

const std::vector<OpDef>& all_ops() {
  static const std::vector<OpDef> kOps = [] {
    std::vector<OpDef> ops;
    for (const auto family :
         {audio_ops,         binary_ops,     block_ops,       composite_ops,
          control_flow_ops,  conversion_ops, convolution_ops, detection_ops,
          gather_ops,        join_ops,       lstm_ops,        matmul_ops,
          normalization_ops, pad_ops,        pooling_ops,     reduction_ops,
          resize_ops,        resource_ops,   rnn_ops,         search_ops,
          shape_ops,         slice_ops,      svdf_ops,        transposed_and_3d_ops,
          unary_ops}) {
      std::ranges::copy(family(), std::back_inserter(ops));
    }
    std::ranges::sort(ops, {}, key_of);
    return ops;
  }();
  return kOps;
}

const OpDef* find_op(const Node& node) {
  const std::string_view custom_name =
      node.op == Op::CUSTOM ? node.custom_name : std::string_view();
  const auto key = std::tuple(node.op, custom_name);
  const auto found = std::ranges::lower_bound(all_ops(), key, {}, key_of);
  return found != all_ops().end() && key_of(*found) == key ? &*found : nullptr;
}

void infer(const OpDef& def, const OpContext& context) {
  const auto require_supported = [&](const Value* value) {
    if (value && value->type == DataType::kString)
      require(takes_strings(def.op), "it does not work on strings");
  };
  for (const Value* input : context.inputs) {
    if (input && size_of(input->type) == 0)
      fail("{} tensors are not supported", name_of(input->type));
    require_supported(input);
  }
  const Shape unset = {kDynamic - 1};
  for (Value* output : context.outputs) output->shape = unset;
  def.infer(context);
  for (const Value* output : context.outputs) {
    require(output->shape != unset, "it cannot have {} outputs", context.outputs.size());
    require_supported(output);
  }
}

Kernel prepare(const OpDef& def, const OpContext& context) {
  const auto is_empty = [](const Value* output) { return output->size() == 0; };
  if (is_pure(*context.node) && std::ranges::all_of(context.outputs, is_empty)) return [] {};
  return def.prepare(context);
}

bool is_pure(const Node& node) {
  return node.op != Op::CUSTOM && node.op != Op::WHILE && node.op != Op::IF &&
         !node.has_side_effects();
}

std::vector<Array> evaluate(const Node& node, std::span<const Tensor* const> inputs,
                            std::span<const Tensor* const> outputs) {
  const OpDef* def = find_op(node);
  if (!def) fail("Pare cannot run {}", op_name(node));
  std::deque<Value> values;
  std::vector<Array> dense_inputs;
  OpContext context{&node};
  for (const Tensor* input : inputs) {
    context.inputs.push_back(input ? &values.emplace_back(Value::describing(*input, input->shape))
                                   : nullptr);
    if (input && input->is_constant()) {
      const Buffer& bytes = dense_inputs.emplace_back(input->values()).data;
      values.back().view(bytes);
    }
  }
  for (const Tensor* output : outputs) {
    context.outputs.push_back(&values.emplace_back(Value::describing(*output, {})));
  }
  infer(*def, context);
  for (Value* output : context.outputs) output->allocate();
  prepare(*def, context)();

  std::vector<Array> results;
  for (Value* output : context.outputs) {
    results.push_back(
        Array{output->type, output->shape, std::move(output->storage).freeze()}.self_contained());
  }
  return results;
}

}  // namespace pare
