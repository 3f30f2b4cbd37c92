#include "runtime/bindings/delegate/part_kernel.h"

#include <algorithm>

namespace pare::plugin {
namespace {

void resize(stock::Context& context, stock::Tensor& tensor, const Shape& shape) {
  require(context.resize_tensor(&context, &tensor, stock::make_list(shape).release()) ==
              stock::Status::kOk,
          "LiteRT cannot give a tensor the shape {}", to_string(shape));
}

void require_fit(const stock::Tensor& tensor, const Value& value) {
  if (!std::ranges::equal(tensor.shape->items(), value.shape) ||
      (value.bytes() > 0 && (!tensor.data || tensor.bytes < value.bytes())))
    fail("a tensor has changed its shape since it was allocated. Allocate the tensors again");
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

void PartKernel::prepare(stock::Context& context) {
  std::vector<Shape> shapes;
  for (const TensorId id : model_->main().inputs)
    shapes.push_back(stock::shape_of(context.tensors[numbers_[id]]));
  if (interpreter_) {
    interpreter_->resize_inputs(shapes);
  } else {
    interpreter_.emplace(model_, options_, shapes);
  }
  resize_results(context);
}

// Those that stay inside too: a later part may ask for their shapes.
void PartKernel::resize_results(stock::Context& context) {
  for (const TensorId id : results_) {
    const Shape& shape = interpreter_->graph().value(id).shape;
    require(is_static(shape), "a shape has come to depend on the data");
    resize(context, context.tensors[numbers_[id]], shape);
  }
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
    if (tensor.memory == stock::Memory::kDynamic) resize(context, tensor, value.shape);
    require_fit(tensor, value);
    copy_bytes(tensor.data, value.data, value.bytes());
  }
}

}  // namespace pare::plugin
