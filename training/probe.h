#pragma once

#include <optional>
#include <vector>

#include "training/data/interpreter_pool.h"

namespace pare {

// Reads inner tensors of a model at the speed of the best backend, running only what they need.
class Probe {
 public:
  Probe(Model model, std::vector<TensorId> tensors, int workers);

  // The tensors' real values. Each worker must keep to one thread at a time.
  std::vector<Array> run(int worker, const std::vector<Array>& inputs);

 private:
  // Where each wanted tensor is among the outputs, which list no tensor twice.
  std::vector<size_t> places_;
  std::optional<InterpreterPool> interpreters_;
};

}  // namespace pare
