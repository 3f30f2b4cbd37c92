#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/interpreter/interpreter.h"

namespace pare {

struct BackendChoice {
  // One of backend_names().
  std::string name = "auto";
  int threads = 1;
};

std::vector<std::string> backend_names();
void require_backend(const std::string& name);

// The delegates that the choice stands for. Fails if one cannot start: that is never a fallback.
InterpreterOptions options_for(const BackendChoice& backend);

// An interpreter on a copy of `model`, which shares its weights.
Interpreter make_interpreter(const Model& model, const BackendChoice& backend = {},
                             const std::vector<Shape>& input_shapes = {});

}  // namespace pare
