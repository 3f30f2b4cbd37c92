#pragma once

#include <optional>
#include <string>

#include "runtime/model/model.h"

// Where stock runs int4 weights rightly. Elsewhere it fails, or gives wrong numbers in silence.
namespace pare {

// The default delegate takes only blocks of a multiple of this many weights.
inline constexpr int32_t kBlockUnit = 32;

// A weight may be this many steps from zero. TensorFlow 2.19 takes -8 for another value, but only
// later releases load weights in blocks.
inline constexpr int32_t kMost4BitSteps = 7;

struct NarrowWeights {
  Op op;
  // Of the layer's input. float32 for a table.
  DataType activations;
  Shape shape;
  // Weights that share a scale, or 0 for all of an output channel.
  int32_t block = 0;

  // Why stock cannot have them, or nothing if it can.
  std::optional<std::string> obstacle() const;
};

}  // namespace pare
