#pragma once

#include "runtime/ops/weighted_layer.h"
#include "runtime/ops/window.h"

namespace pare {

// MediaPipe's custom op: TRANSPOSE_CONV with its operands in another order and no shape operand.
inline constexpr std::string_view kMediaPipeTransposedConvolution = "Convolution2DTransposeBias";

// TRANSPOSE_CONV or MediaPipe's form of it.
struct TransposedConvolution {
  LayerOperands layer;
  Geometry geometry;
  // Where `layer`'s tensors are among the node's operands. The weights are always operand 1.
  size_t input_operand;
  size_t bias_operand;

  static TransposedConvolution of(const OpContext& context);
};

}  // namespace pare
