#pragma once

#include "runtime/model/model.h"

// Which constants of two graphs count as one.
namespace pare {

// Smaller constants are settings and biases, which are equal by chance and cheap to repeat.
inline constexpr int64_t kFewestSharedValues = 64;

inline bool can_share(const Tensor& tensor) {
  return tensor.is_constant() && !tensor.is_variable && !tensor.sparsity && !tensor.extras &&
         tensor.shape.size() >= 2 && element_count(tensor.shape) >= kFewestSharedValues;
}

inline bool are_same_weights(const Tensor& a, const Tensor& b) {
  return a.type == b.type && a.quantization.same_grid(b.quantization) &&
         a.quantization.min == b.quantization.min && a.quantization.max == b.quantization.max &&
         (a.data.data() == b.data.data() || a.data.text() == b.data.text());
}

}  // namespace pare
