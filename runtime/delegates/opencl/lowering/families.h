#pragma once

#include "runtime/delegates/opencl/lowering/finish.h"
#include "runtime/ops/strided_loop.h"
#include "runtime/ops/window.h"

namespace pare::opencl {

// Adds the launches of one node. It fails, with the rule, for a node that it cannot run, so
// lowering a node alone is also how it is judged.
using Lowering = void(PlanBuilder&, const OpContext&);

// layers.cc
Lowering lower_convolution, lower_transposed_convolution, lower_dense, lower_batch_product;
// elementwise.cc
Lowering lower_unary, lower_binary, lower_add_n, lower_quantize, lower_to_float;
// reductions.cc
Lowering lower_pool, lower_reduction, lower_normalization, lower_search;
// movement.cc
Lowering lower_reshape, lower_rearrangement, lower_join, lower_split, lower_pad, lower_mirror_pad,
    lower_gather, lower_space_to_batch, lower_batch_to_space, lower_resize;

// What the families share.

void require_constant(const PlanBuilder& plan, const OpContext& context, size_t operand);
Slide slide_of(const Window& window);

using View = StridedCopy::View;
// `views` are those of the output, and then of each input.
Walk walk_of(const Shape& region, const std::vector<View>& views);
void copy(PlanBuilder& plan, DataType type, const Shape& region, Slot source, const View& from,
          Target target, const View& to);

// The largest or the smallest float of each row.
Slot row_extremes(PlanBuilder& plan, Operation operation, Slot input, int64_t rows, int64_t size);

}  // namespace pare::opencl
