#include "runtime/bindings/delegate/part_kernel.h"

#include <algorithm>

namespace pare::plugin {
namespace {

bool has_shape(const stock::Tensor& tensor, const Shape& shape) {
  return std::ranges::equal(tensor.shape->items(), shape);
}

bool fits(const stock::Tensor& tensor, const Value& value) {
  return has_shape(tensor, value.shape) &&
         (value.bytes() == 0 || (tensor.data && tensor.bytes >= value.bytes()));
}

void require_fit(const stock::Tensor& tensor, const Value& value) {
  require(fits(tensor, value),
          "a tensor has changed its shape since it was allocated. Allocate the tensors again");
}

// Stock's arena has room for a tensor of the right shape. Other memory is asked for anew.
void make_fit(stock::Context& context, stock::Tensor& tensor, const Value& value) {
  if (tensor.memory == stock::Memory::kArena ? has_shape(tensor, value.shape) : fits(tensor, value))
    return;
  if (context.resize_tensor(&context, &tensor, stock::make_list(value.shape).release()) !=
      stock::Status::kOk)
    fail("LiteRT cannot give a tensor the shape {}", to_string(value.shape));
}

}  // namespace

PartKernel::PartKernel(const Survey& survey, std::vector<NodeId> nodes,
                       std::span<const TensorId> outputs, InterpreterOptions options)
    : options_(std::move(options)) {
  std::erase_if(nodes, [&](NodeId id) { return survey.runs_at_load(id); });
  Part part = survey.part_of(nodes);
  Subgraph& graph = part.model.main();
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (survey.runs_each_time(part.nodes[i]))
      std::ranges::copy(graph.nodes[i].outputs, std::back_inserter(results_));
  }
  graph.outputs = results_;
  std::erase_if(graph.outputs,
                [&](TensorId id) { return std::ranges::count(outputs, part.tensors[id]) == 0; });
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  for (const TensorId id : graph.inputs) {
    is_read_.push_back(std::ranges::any_of(
        consumers[id], [&](NodeId reader) { return survey.runs_each_time(part.nodes[reader]); }));
    // Stock lets an app resize any input.
    graph.tensors[id].shape.clear();
    graph.tensors[id].has_rank = false;
  }
  numbers_ = std::move(part.tensors);
  model_ = std::make_shared<Model>(std::move(part.model));
}

// In a loop with a size that depends on the data, stock calls this on each turn.
void PartKernel::prepare(stock::Context& context) {
  if (!is_planned_for(context)) plan(context);
  // Those that stay inside too: a later part may ask for their shapes.
  for (const TensorId id : results_) {
    const Value& value = interpreter_->graph().value(id);
    require(is_static(value.shape), "a shape has come to depend on the data");
    make_fit(context, context.tensors[numbers_[id]], value);
  }
}

bool PartKernel::is_planned_for(const stock::Context& context) {
  const auto agree = [&](TensorId id, const Value* input) {
    return has_shape(context.tensors[numbers_[id]], input->shape);
  };
  return is_planned_ && std::ranges::equal(model_->main().inputs, interpreter_->inputs(), agree);
}

void PartKernel::plan(const stock::Context& context) {
  std::vector<Shape> shapes;
  for (const TensorId id : model_->main().inputs)
    shapes.push_back(stock::shape_of(context.tensors[numbers_[id]]));
  is_planned_ = false;
  if (interpreter_) {
    interpreter_->resize_inputs(shapes);
  } else {
    interpreter_.emplace(model_, options_, shapes);
  }
  is_planned_ = true;
}

void PartKernel::run(stock::Context& context) {
  const Subgraph& graph = model_->main();
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (!is_read_[i]) continue;
    const stock::Tensor& tensor = context.tensors[numbers_[graph.inputs[i]]];
    const Value& value = *interpreter_->inputs()[i];
    require_fit(tensor, value);
    copy_bytes(value.data, tensor.data, value.bytes());
  }
  interpreter_->run();
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    stock::Tensor& tensor = context.tensors[numbers_[graph.outputs[i]]];
    const Value& value = *interpreter_->outputs()[i];
    // A loop may have taken its body's last results away, memory and all.
    if (tensor.memory == stock::Memory::kDynamic) make_fit(context, tensor, value);
    require_fit(tensor, value);
    copy_bytes(tensor.data, value.data, value.bytes());
  }
}

}  // namespace pare::plugin
