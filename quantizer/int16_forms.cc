#include "quantizer/int16_forms.h"

#include <numbers>

#include "graph/edit.h"
#include "graph/ops.h"
#include "graph/rewrite.h"
#include "graph/scaled_mean.h"
#include "quantizer/placement.h"

namespace pare {
namespace {

Wire gelu_by_tanh(Wire x) {
  constexpr double kCubic = 0.044715;
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  // Beyond this the curve is flat, and the cube would only take up the grid.
  constexpr double kFlat = 6;
  const Wire near = minimum(maximum(x, -kFlat), kFlat);
  return x * unary(Op::LOGISTIC, near * (near * near * (2 * kSlope * kCubic) + 2 * kSlope));
}

// Both ops swap the rows within a block with the columns of blocks.
Wire between_depth_and_space(Wire result, double block) {
  const Wire x = result.in(0);
  const Wire batch = size_along(x, 0);
  const Wire height = size_along(x, 1);
  const Wire width = size_along(x, 2);
  const double depth = x.dim(3);
  const auto swapped = [&](const std::vector<Operand>& sizes) {
    return transpose(reshape_to_sizes(x, sizes), {0, 2, 1, 3});
  };
  if (result.is(Op::DEPTH_TO_SPACE)) {
    return reshape_to_sizes(swapped({batch * height, width, block, depth / block}),
                            {batch, height * block, width * block, depth / block / block});
  }
  const Wire rows = binary(Op::FLOOR_DIV, height, block);
  const Wire columns = binary(Op::FLOOR_DIV, width, block);
  return reshape_to_sizes(swapped({batch * rows, block, columns, depth * block}),
                          {batch, rows, columns, depth * block * block});
}

Wire int16_form(Wire result) {
  const Wire x = result.in(0);
  switch (result.producer()->op) {
    case Op::SQUARED_DIFFERENCE: {
      const Wire difference = x - result.in(1);
      return difference * difference;
    }
    case Op::HARD_SWISH:
      return x * (unary(Op::RELU6, x + 3.0) * (1.0 / 6));
    case Op::PRELU:
      return unary(Op::RELU, x) + minimum(x, 0.0) * result.in(1);
    case Op::RELU_N1_TO_1:
      return minimum(maximum(x, -1.0), 1.0);
    case Op::RELU_0_TO_1:
      return minimum(maximum(x, 0.0), 1.0);
    case Op::ELU:
      return unary(Op::RELU, x) + (unary(Op::EXP, minimum(x, 0.0)) - 1.0);
    case Op::GELU:
      return gelu_by_tanh(x);
    case Op::SUM:
      return as_scaled_mean(result);
    case Op::DEPTH_TO_SPACE:
      if (x.dim(3) == kDynamic) return {};
      return between_depth_and_space(result, result.options<fb::DepthToSpaceOptions>().block());
    case Op::SPACE_TO_DEPTH:
      if (x.dim(3) == kDynamic) return {};
      return between_depth_and_space(result, result.options<fb::SpaceToDepthOptions>().block());
    default:
      return {};
  }
}

}  // namespace

void prepare_for_int16(Model& model, const QuantizeOptions& options) {
  const auto is_int16 = [&](Wire first) {
    return gives_floats(first) &&
           asked_for(first.tensor().name, options).recipe.activations == DataType::kInt16;
  };
  const Rewrite rewrite{"int16 form", on_one_output<int16_form>};
  edit(model, 0, [&](Builder& builder) { sweep(builder, {&rewrite, 1}, {.selects = is_int16}); });
}

}  // namespace pare
