#pragma once

#include "graph/ops.h"
#include "graph/rewrite.h"

// Other forms of nodes, for the targets that take a file whole. All shapes are fixed. A form must
// decline a node that it has made, or tailoring would not end.
namespace pare {

// The GPU keeps this many channels in one texel.
inline constexpr int32_t kGpuChannelGroup = 4;
// Of one CONCATENATION in TFLite Micro.
inline constexpr size_t kMostMicroParts = 10;

// A target's own forms, and then those that all share: see TailoringRules.
std::vector<Rewrite> float_forms_and(std::vector<Rewrite> own);
std::vector<Rewrite> forms_and(std::vector<Rewrite> own);
// One that the Hexagon targets have too.
Rewrite borrowed(std::string_view name, Op op);

// Whether each value of the result follows from the values at its place in the operands.
bool is_elementwise(Op op);

// `x` in the shape of `result`, whose replacement it is.
Wire shaped_as(Wire result, Wire x);
// The node that makes `result` again, with another result of its type and grid. Nothing is
// inferred, as layers and conversions would need the grids of operands that get theirs only later.
Wire again(Wire result, const Wires& operands, Shape shape, std::optional<Options> options = {},
           std::optional<Op> op = {});
// With axes of size 1 in front, up to four.
Shape image_shape(Wire x);
Wire as_image(Wire x);
// The values of a constant, which may be stored in float16 or quantized. Nothing for a computed
// one.
std::optional<Tensor> constant_of(Wire x);

// moves.cc
std::vector<Rewrite> moving_forms();
Wire to_tiles(Wire y);
Wire to_broadcasts(Wire y);
Wire to_copies(Wire y);
Wire to_few_parts(Wire y);
Wire to_padded_rows(Wire y);
// x[begin::step] along one axis, of which `count` are taken.
Wire take(Wire x, int axis, int32_t begin, int32_t step, int32_t count);

// elementwise.cc
std::vector<Rewrite> elementwise_forms();
Wire to_select(Wire y);
Wire to_select_v2(Wire y);
Wire with_distinct_operands(Wire y);

// layers.cc
std::vector<Rewrite> layer_forms();
Wire with_separate_bias(Wire y);
Wire with_float_weights(Wire y);
Wire dense_to_convolution(Wire y);
Wire matmul_to_dense(Wire y);
Wire to_ungrouped(Wire y);
Wire to_plain_pointwise(Wire y);
Wire with_repeated_channels(Wire y);
Wire pool_to_mean(Wire y);

// arithmetic.cc, for nodes that are not quantized
std::vector<Rewrite> arithmetic_forms();
Wire to_triangular_sum(Wire y);
Wires to_padded_top_k(Wire first);
Wires to_repeated_arg_max(Wire first);
Wire select_to_arithmetic(Wire y);
Wire move_bools_as_floats(Wire y);
Wire cast_without_bools(Wire y);

// storage.cc
Wire to_constant(Wire y);
Wire to_real_cast(Wire y);
Wire by_way_of_int8(Wire y);
Wire with_separate_rescaling(Wire y);
// The last resorts for a quantized node.
Wire to_look_up(Wire y);
Wires in_float(Wire first);

}  // namespace pare
