#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/interpreter/interpreter.h"

namespace pare {

// Watches nodes inside a loop or a branch, which one run of the model may run any number of times.
class BodyProbe {
 public:
  // One entry in each list for each time that a watched node ran.
  struct Runs {
    std::vector<NodeId> nodes;
    // Its first operand and its first result.
    std::vector<Array> inputs;
    std::vector<Array> outputs;
  };

  BodyProbe(Model model, int32_t body, const std::vector<NodeId>& nodes, int workers);

  // Each worker must keep to one thread at a time.
  Runs run(int worker, const std::vector<Array>& inputs);

 private:
  struct Worker {
    std::optional<Interpreter> interpreter;
    Runs runs;
  };

  std::shared_ptr<const Model> model_;
  std::vector<Worker> workers_;
};

}  // namespace pare
