#pragma once

#include <memory>
#include <vector>

#include "runtime/interpreter/executor.h"

namespace pare {

// Runs a model's main graph. One interpreter serves one thread at a time; many may share a model.
class Interpreter {
 public:
  // `model` must be valid. Without `input_shapes`, plans for the shapes that the model declares.
  explicit Interpreter(std::shared_ptr<const Model> model, InterpreterOptions options = {},
                       const std::vector<Shape>& input_shapes = {});

  const Model& model() const { return *model_; }
  const InterpreterOptions& options() const { return *options_; }
  // These stay valid until the inputs are resized. Write inputs and read outputs through `data`.
  std::span<Value* const> inputs() { return executor().inputs(); }
  std::span<Value* const> outputs() { return executor().outputs(); }

  // Plans again if the shapes are new. Only dimensions that the model declares dynamic may change.
  void resize_inputs(const std::vector<Shape>& shapes);
  // Allocates nothing unless a shape depends on the data.
  void run() { executor().run(); }
  // Resizes if need be, copies the inputs in, runs, and copies the outputs out.
  std::vector<Array> run(const std::vector<Array>& inputs);
  // Zeroes state tensors, such as an LSTM's.
  void reset_variables() { executor().reset_variables(); }

  const GraphView& graph() { return executor().graph(); }
  size_t arena_bytes() { return executor().arena_bytes(); }
  // Where each node runs. Nodes that run once, at load, are left out.
  std::vector<NodeReport> placement() { return executor().report(false); }
  // The same with times, from one run.
  std::vector<NodeReport> profile() { return executor().report(true); }

 private:
  Executor& executor();

  std::shared_ptr<const Model> model_;
  std::unique_ptr<InterpreterOptions> options_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace pare
