#pragma once

#include "runtime/delegates/hexagon/lowering/program.h"

// Each of these adds the instructions of a node that has passed the rules in nodes.cc.
namespace pare::hexagon {

using Lowering = void(ProgramBuilder& program, const OpContext& context);

// layers.cc
Lowering lower_convolution, lower_transposed_convolution, lower_dense;
// pooling.cc
Lowering lower_pool, lower_reduction;
// elementwise.cc
Lowering lower_unary, lower_binary;
// rows.cc
Lowering lower_softmax, lower_normalization, lower_search;
// movement.cc
Lowering lower_reshape, lower_rearrangement, lower_join, lower_split, lower_pad, lower_mirror_pad,
    lower_resize;

}  // namespace pare::hexagon
