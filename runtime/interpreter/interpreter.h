#pragma once

#include <map>
#include <memory>
#include <vector>

#include "runtime/interpreter/executor.h"
#include "runtime/ops/resources.h"

namespace pare {

// Runs a model's main graph, or one that a signature names. One interpreter serves one thread at a
// time; many may share a model.
class Interpreter {
 public:
  // `model` must be valid. Without `input_shapes`, plans for the shapes that the model declares.
  explicit Interpreter(std::shared_ptr<const Model> model, InterpreterOptions options = {},
                       const std::vector<Shape>& input_shapes = {});

  const Model& model() const { return *model_; }
  const InterpreterOptions& options() const { return *options_; }
  // The subgraph that all else is about. It starts as the main graph.
  const Subgraph& subgraph() const { return model_->subgraphs[selected_]; }
  // Each subgraph keeps its own shapes and tensors. Variables and tables are shared.
  void select(int32_t subgraph);

  // These stay valid until the inputs are resized. Write inputs and read outputs through `data`.
  std::span<Value* const> inputs() { return executor().inputs(); }
  std::span<Value* const> outputs() { return executor().outputs(); }

  // Plans again if the shapes are new. Only dimensions that the model declares dynamic may change.
  void resize_inputs(const std::vector<Shape>& shapes);
  // `values` has the input's type and shape.
  void set_input(size_t index, const Array& values);
  // Allocates nothing unless a shape depends on the data.
  void run() { executor().run(); }
  // Resizes if need be, copies the inputs in, runs, and copies the outputs out.
  std::vector<Array> run(const std::vector<Array>& inputs);
  // Zeroes state tensors, such as an LSTM's, and gives variables their first values.
  void reset_variables();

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
  std::unique_ptr<Resources> resources_ = std::make_unique<Resources>();
  std::map<int32_t, std::unique_ptr<Executor>> executors_;
  int32_t selected_ = 0;
  // Inputs that are strings point into these.
  std::map<const Value*, Array> strings_;
};

}  // namespace pare
