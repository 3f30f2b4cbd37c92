// A clamp becomes the fused activation of the node before it.
#include "converter/passes/passes.h"

namespace pare {

Wire fuse_activation(Wire result) {
  const Activation activation = result.is(Op::RELU)           ? Activation::RELU
                                : result.is(Op::RELU6)        ? Activation::RELU6
                                : result.is(Op::RELU_N1_TO_1) ? Activation::RELU_N1_TO_1
                                                              : Activation::NONE;
  if (activation == Activation::NONE) return {};
  const Wire x = result.in(0);
  // Other ops have the field too, but stock ignores or rejects it there.
  for (const Op op :
       {Op::CONV_2D, Op::DEPTHWISE_CONV_2D, Op::CONV_3D, Op::TRANSPOSE_CONV, Op::FULLY_CONNECTED,
        Op::ADD, Op::SUB, Op::MUL, Op::DIV, Op::MAX_POOL_2D, Op::AVERAGE_POOL_2D}) {
    if (!x.is_private(op) || !x.producer()->options.activation()) continue;
    return reemit(x, x.operands(), x.producer()->options.with_activation(activation));
  }
  return {};
}

}  // namespace pare
