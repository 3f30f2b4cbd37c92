#include "runtime/interpreter/interpreter.h"

#include <algorithm>

#include "runtime/base/limits.h"

namespace pare {

namespace {

std::vector<Shape> declared_shapes(const Subgraph& graph) {
  std::vector<Shape> shapes;
  for (const TensorId id : graph.inputs) shapes.push_back(graph.tensors[id].shape);
  return shapes;
}

}  // namespace

Interpreter::Interpreter(std::shared_ptr<const Model> model, InterpreterOptions options,
                         const std::vector<Shape>& input_shapes)
    : model_(std::move(model)), options_(std::make_unique<InterpreterOptions>(std::move(options))) {
  executors_[0] = std::make_unique<Executor>(*model_, 0, *options_, *resources_);
  resize_inputs(input_shapes.empty() ? declared_shapes(model_->main()) : input_shapes);
}

void Interpreter::select(int32_t subgraph) {
  if (!executors_.contains(subgraph)) {
    auto executor = std::make_unique<Executor>(*model_, subgraph, *options_, *resources_);
    executor->plan(declared_shapes(model_->subgraphs[subgraph]));
    executors_[subgraph] = std::move(executor);
  }
  selected_ = subgraph;
}

Executor& Interpreter::executor() {
  Executor& executor = *executors_.at(selected_);
  require(executor.is_planned(),
          "the last resize failed. Resize the inputs to shapes that the model can take");
  return executor;
}

void Interpreter::reset_variables() {
  for (const auto& [subgraph, executor] : executors_) executor->reset_variables();
  resources_->reset();
}

void Interpreter::resize_inputs(const std::vector<Shape>& shapes) {
  const Subgraph& graph = subgraph();
  require(shapes.size() == graph.inputs.size(), "the model takes {} input(s), but got {}",
          graph.inputs.size(), shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Tensor& input = graph.tensors[graph.inputs[i]];
    const bool fits = input.takes_any_shape() ? rank_of(shapes[i]) <= limits::kRank
                                              : are_compatible(shapes[i], input.signature());
    if (!is_static(shapes[i]) || !fits) {
      fail(
          "input '{}' takes shape {}, but got {}. Reshape the data, or convert the model with that "
          "shape "
          "or with -1 for sizes that vary",
          input.name, to_string(input.signature()), to_string(shapes[i]));
    }
  }
  Executor& executor = *executors_.at(selected_);
  if (executor.is_planned() && std::ranges::equal(shapes, inputs(), {}, {}, &Value::shape)) return;
  for (const Value* input : executor.inputs()) strings_.erase(input);
  executor.plan(shapes);
}

void Interpreter::set_input(size_t index, const Array& values) {
  const Value& slot = *inputs()[index];
  if (slot.type != values.type) {
    fail("input '{}' takes {} values, but got {}",
         subgraph().tensors[subgraph().inputs[index]].name, name_of(slot.type),
         name_of(values.type));
  }
  copy_bytes(slot.data, values.data.data(), slot.bytes());
  if (values.type == DataType::kString) strings_[&slot] = values;
}

std::vector<Array> Interpreter::run(const std::vector<Array>& inputs) {
  std::vector<Shape> shapes;
  for (const Array& input : inputs) shapes.push_back(input.shape);
  resize_inputs(shapes);
  for (size_t i = 0; i < inputs.size(); ++i) set_input(i, inputs[i]);
  run();
  std::vector<Array> results;
  for (const Value* output : outputs()) results.push_back(output->to_array());
  return results;
}

}  // namespace pare
