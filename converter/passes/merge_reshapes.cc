// Two rearrangements in a row become one, and those that move no data become reshapes.
#include <algorithm>

#include "converter/passes/passes.h"
#include "graph/free_first_size.h"

namespace pare {
namespace {

// With at most one dynamic size, the result's shape can be written as a constant.
Wire as_reshape(Wire x, Wire result) {
  const Shape shape = result.shape();
  return std::ranges::count(shape, kDynamic) <= 1 && element_count(shape) != 0
             ? reshape_with_free_first_size(x, shape)
             : Wire();
}

bool moves_only_unit_axes(Wire result) {
  Ints order = ints_of(result.in(1));
  std::erase_if(order, [&](int32_t axis) { return result.in(0).dim(axis) == 1; });
  return std::ranges::is_sorted(order);
}

Wire merge_transposes(Wire result) {
  const Wire x = result.in(0);
  Ints order = ints_of(result.in(1));
  if (x.is(Op::TRANSPOSE) && x.in(1).is_constant()) {
    const Ints first = ints_of(x.in(1));
    for (int32_t& axis : order) axis = first[normalize_axis(axis, x.rank())];
    return transpose(x.in(0), order);
  }
  return moves_only_unit_axes(result) ? as_reshape(x, result) : Wire();
}

}  // namespace

Wire merge_reshapes(Wire result) {
  if (result.is(Op::TRANSPOSE) && result.in(1).is_constant()) return merge_transposes(result);
  if (result.is(Op::PACK) && result.producer()->inputs.size() == 1)
    return as_reshape(result.in(0), result);
  if (result.is(Op::RESHAPE) && result.in(0).is(Op::RESHAPE) && result.in(1))
    return reshape(result.in(0).in(0), result.in(1));
  // A dense layer flattens its input by itself.
  if (result.producer()->op == Op::FULLY_CONNECTED && result.rank() == 2 &&
      result.in(0).is(Op::RESHAPE) && is_static(result.in(0).in(0).shape()) &&
      !result.options<fb::FullyConnectedOptions>().keep_dims() && result.in(0).in(0).rank() >= 2 &&
      result.in(0).in(0).dim(-1) == result.in(1).dim(1)) {
    return reemit(result, {result.in(0).in(0), result.in(1), result.in(2)});
  }
  return {};
}

}  // namespace pare
