#pragma once

#include <pare/c_api.h>

#include <vector>

#include "runtime/ops/op.h"

// What the C API's files share.

struct PareTensor {
  const char* name = "";
  pare::Shape declared_shape = {};
  // Null for an absent operand, and in an interpreter that could not be planned again.
  pare::Value* value = nullptr;
  bool is_input = false;
  // What an input of strings points into, or a copy of an output's.
  pare::Array strings = {};
};

namespace pare {

// Call it in a catch block. It keeps the message for pare_last_error().
void remember_failure() noexcept;

// What `action` returns, or `failed` if it throws.
template <typename Result, typename Action>
Result guarded_or(Result failed, Action action) noexcept {
  try {
    return action();
  } catch (...) {
    remember_failure();
    return failed;
  }
}

template <typename Action>
PareStatus guarded(Action action) noexcept {
  return guarded_or(PARE_ERROR, [&] {
    action();
    return PARE_OK;
  });
}

template <typename T>
T* not_null(T* argument, const char* name) {
  require(argument != nullptr, "the argument '{}' is NULL", name);
  return argument;
}

Shape to_shape(PareShape shape);
std::vector<Shape> to_shapes(const PareShape* shapes, size_t count);
// Fails for an index past the end, and for an absent operand.
PareTensor* tensor_at(std::vector<PareTensor>& tensors, size_t index);

}  // namespace pare
