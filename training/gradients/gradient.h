#pragma once

#include <functional>
#include <vector>

#include "runtime/ops/op.h"

// Backward passes of single ops, one sample at a time. Convolutions and dense layers work on whole
// batches instead: see layer_pass.h.
namespace pare {

// The loss's gradients with respect to a node's operands.
struct Gradients {
  // To be added to. Null where nothing needs one.
  std::vector<float*> inputs;
  // With any fused activation undone already.
  std::vector<const float*> outputs;
};

// Runs while the context holds the values of the forward pass.
using Backward = std::function<void(const Gradients&)>;

struct GradientRule {
  Op op;
  // The context is inferred, and has data for its constants alone.
  Backward (*prepare)(const OpContext&);
};

// One table per family of ops, each in the file of that name.
std::vector<GradientRule> elementwise_gradients();
std::vector<GradientRule> movement_gradients();
std::vector<GradientRule> reduction_gradients();
std::vector<GradientRule> spatial_gradients();

const std::vector<GradientRule>& gradient_rules();

}  // namespace pare
