#include "graph/scaled_mean.h"

#include "graph/ops.h"

namespace pare {

Wire as_scaled_mean(Wire sum) {
  const Wire x = sum.in(0);
  if (!sum.in(1).is_constant() || x.rank() == 0) return {};
  Shape summed(x.rank(), 1);
  Ints axes = ints_of(sum.in(1));
  for (int32_t& axis : axes) {
    axis = normalize_axis(axis, x.rank());
    summed[axis] = x.dim(axis);
  }
  if (!is_static(summed)) return {};
  return emit(Op::MEAN, {x, ints(x, axes)}, sum.producer()->options) *
         static_cast<double>(element_count(summed));
}

}  // namespace pare
