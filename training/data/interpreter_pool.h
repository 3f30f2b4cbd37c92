#pragma once

#include "runtime/api/backends.h"
#include "training/data/feed.h"

namespace pare {

// One interpreter of one thread for each worker of `parallel_for`, made on first use.
class InterpreterPool {
 public:
  InterpreterPool(Model model, int workers, std::string backend = "auto")
      : model_(std::move(model)), backend_(std::move(backend)), interpreters_(workers) {}

  // A new one is planned for the shapes of `inputs`, since the default ones may be of no use.
  Interpreter& of(int worker, const std::vector<Array>& inputs) {
    std::optional<Interpreter>& interpreter = interpreters_[worker];
    if (!interpreter) interpreter.emplace(make_interpreter(model_, {backend_}, shapes_of(inputs)));
    return *interpreter;
  }

 private:
  Model model_;
  std::string backend_;
  std::vector<std::optional<Interpreter>> interpreters_;
};

}  // namespace pare
