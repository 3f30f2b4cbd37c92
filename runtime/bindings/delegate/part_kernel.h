#pragma once

#include <optional>

#include "runtime/bindings/delegate/survey.h"
#include "runtime/interpreter/interpreter.h"

namespace pare::plugin {

// Runs one of stock's partitions, in an interpreter of its own.
class PartKernel {
 public:
  // `nodes` are the partition's, as the survey numbers them. `outputs` are what stock expects of
  // it.
  PartKernel(const Survey& survey, std::vector<NodeId> nodes, std::span<const TensorId> outputs,
             InterpreterOptions options);

  // Plans for the shapes that stock's tensors have now, and gives stock those of the results.
  void prepare(stock::Context& context);
  void run(stock::Context& context);

 private:
  bool is_planned_for(const stock::Context& context);
  void plan(const stock::Context& context);

  std::shared_ptr<const Model> model_;
  // Stock's number for each of the model's tensors.
  std::vector<TensorId> numbers_;
  // For each input, whether its values are read. Of the others, only the shape is.
  std::vector<bool> is_read_;
  // The tensors that it computes on each run.
  std::vector<TensorId> results_;
  InterpreterOptions options_;
  std::optional<Interpreter> interpreter_;
  bool is_planned_ = false;
};

}  // namespace pare::plugin
