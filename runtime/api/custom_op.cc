#include "runtime/api/custom_op.h"

struct PareNode {
  PareNode(const pare::OpContext& context, bool is_inferring)
      : options(context.node->custom_options), is_inferring(is_inferring) {
    for (pare::Value* value : context.inputs) inputs.push_back({.value = value});
    for (pare::Value* value : context.outputs) outputs.push_back({.value = value});
  }

  void call(PareNodeFunction function, void* user_data) {
    message.clear();
    if (function(this, user_data) != PARE_OK)
      pare::fail("{}", message.empty() ? "the custom op failed" : message);
  }

  pare::Buffer options;
  bool is_inferring;
  std::vector<PareTensor> inputs;
  std::vector<PareTensor> outputs;
  std::string message;
};

namespace pare {

OpDef CustomOp::definition() const {
  const auto infer_shapes = [this](const OpContext& context) {
    if (infer) return PareNode(context, true).call(infer, user_data);
    for (Value* output : context.outputs) output->shape = context.in().shape;
  };
  const auto prepare = [this](const OpContext& context) -> Kernel {
    return [this, node = PareNode(context, false)]() mutable { node.call(run, user_data); };
  };
  return {.op = Op::CUSTOM, .infer = infer_shapes, .prepare = prepare, .custom_name = name};
}

}  // namespace pare

using namespace pare;

size_t pare_node_input_count(const PareNode* node) { return node ? node->inputs.size() : 0; }

size_t pare_node_output_count(const PareNode* node) { return node ? node->outputs.size() : 0; }

PareTensor* pare_node_input(PareNode* node, size_t index) {
  return guarded_or<PareTensor*>(nullptr,
                                 [&] { return tensor_at(not_null(node, "node")->inputs, index); });
}

PareTensor* pare_node_output(PareNode* node, size_t index) {
  return guarded_or<PareTensor*>(nullptr,
                                 [&] { return tensor_at(not_null(node, "node")->outputs, index); });
}

const void* pare_node_options(const PareNode* node, size_t* size) {
  if (size) *size = node ? node->options.size() : 0;
  return node ? node->options.data() : nullptr;
}

PareStatus pare_node_set_output_shape(PareNode* node, size_t index, PareShape shape) {
  const PareStatus status = guarded([&] {
    require(not_null(node, "node")->is_inferring, "only an op's infer function may set shapes");
    tensor_at(node->outputs, index)->value->shape = to_shape(shape);
  });
  return status == PARE_OK ? status : pare_node_fail(node, pare_last_error());
}

PareStatus pare_node_fail(PareNode* node, const char* message) {
  if (node && message) guarded([&] { node->message = message; });
  return PARE_ERROR;
}
