#pragma once

#include <optional>
#include <vector>

#include "runtime/api/backends.h"

namespace pare {

// Reads inner tensors of a model at the speed of the best backend, running only what they need.
class Probe {
 public:
  Probe(Model model, std::vector<TensorId> tensors, int workers);

  // The tensors' real values. Each worker must keep to one thread at a time.
  std::vector<Array> run(int worker, const std::vector<Array>& inputs);

 private:
  Model model_;
  // Where each wanted tensor is among the outputs, which list no tensor twice.
  std::vector<size_t> places_;
  std::vector<std::optional<Interpreter>> interpreters_;
};

}  // namespace pare
