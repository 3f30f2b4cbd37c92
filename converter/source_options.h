#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/shape.h"

namespace pare {

struct InputSpec {
  // A node's name, or "node:1" for another of its outputs.
  std::string name;
  // May hold kDynamic. Without it, the shape is the graph's own, with `SourceOptions::batch`.
  std::optional<Shape> shape;
};

struct Binding {
  std::string name;
  // A number, a boolean or nested lists of them.
  std::string json;
};

// Which part of a model to take, and where its variables are.
struct SourceOptions {
  std::string checkpoint;
  std::vector<InputSpec> inputs;
  std::vector<std::string> outputs;
  std::vector<Binding> bindings;
  std::string signature;
  // Further ones, for the same file.
  std::vector<std::string> more_signatures;
  std::vector<std::string> tags;
  // Takes each variable's value from its exponential moving average, where it has one.
  bool moving_averages = false;
  // Passes ops that Pare does not know on as custom ops.
  bool allow_custom_ops = false;
  // What an input's unknown first size becomes, unless the user gave its shape. Without this it is
  // 1 in a file that stays right when resized, and dynamic in any other.
  std::optional<int32_t> batch;
  // Whether constants remember how they were made, for `restore_variables`. It costs memory.
  bool keeps_way_back = false;
  // For freezing only: if not empty, the variables to freeze; and the variables to leave.
  std::vector<std::string> only_variables;
  std::vector<std::string> unfrozen_variables;
  // Whether a named input whose shape is not known is an error. Only converting needs shapes.
  bool needs_shapes = true;
};

}  // namespace pare
