#include "runtime/interpreter/interpreter.h"

#include <algorithm>

#include "runtime/base/limits.h"

namespace pare {

Interpreter::Interpreter(std::shared_ptr<const Model> model, InterpreterOptions options,
                         const std::vector<Shape>& input_shapes)
    : model_(std::move(model)),
      options_(std::make_unique<InterpreterOptions>(std::move(options))),
      executor_(std::make_unique<Executor>(*model_, 0, *options_)) {
  std::vector<Shape> declared;
  for (const TensorId id : model_->main().inputs)
    declared.push_back(model_->main().tensors[id].shape);
  resize_inputs(input_shapes.empty() ? declared : input_shapes);
}

Executor& Interpreter::executor() {
  require(executor_->is_planned(),
          "the last resize failed. Resize the inputs to shapes that the model can take");
  return *executor_;
}

void Interpreter::resize_inputs(const std::vector<Shape>& shapes) {
  const Subgraph& graph = model_->main();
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
  if (executor_->is_planned() && std::ranges::equal(shapes, inputs(), {}, {}, &Value::shape))
    return;
  executor_->plan(shapes);
}

std::vector<Array> Interpreter::run(const std::vector<Array>& inputs) {
  std::vector<Shape> shapes;
  for (const Array& input : inputs) shapes.push_back(input.shape);
  resize_inputs(shapes);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& slot = *this->inputs()[i];
    if (slot.type != inputs[i].type) {
      fail("input '{}' takes {} values, but got {}",
           model_->main().tensors[model_->main().inputs[i]].name, name_of(slot.type),
           name_of(inputs[i].type));
    }
    copy_bytes(slot.data, inputs[i].data.data(), slot.bytes());
  }
  run();
  std::vector<Array> results;
  for (const Value* output : outputs()) results.push_back(output->to_array());
  return results;
}

}  // namespace pare
