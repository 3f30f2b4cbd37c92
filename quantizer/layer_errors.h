#pragma once

#include "quantizer/emission.h"

namespace pare {

// Errors are the root of the squared difference from the float model, over the float model's
// square.
struct LayerError {
  // In the float graph. kAbsent if only its weights were measured.
  NodeId node;
  std::string name;
  std::string op;
  // In the node's output, when it is fed the float model's values.
  double own;
  // In the node's output, with all that comes before it quantized too.
  std::optional<double> total = std::nullopt;
  // In the model's outputs, if this node alone is quantized. Only measured on request.
  double effect = 0;
};

// For the quantized nodes that do more than move values, the worst by its own error first.
std::vector<LayerError> measure_layers(const Model& source, const Plan& plan,
                                       const Emitted& emitted, const Samples& samples,
                                       bool with_effects, int threads);

}  // namespace pare
