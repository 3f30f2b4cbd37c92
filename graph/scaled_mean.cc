#include "graph/scaled_mean.h"

#include "graph/ops.h"

namespace pare {

Wire as_scaled_mean(Wire sum) {
  const Wire x = sum.in(0);
  if (!sum.in(1).is_constant() || x.rank() == 0) return {};
  Shape summed(x.rank(), 1);
  for (const int32_t axis : ints_of(sum.in(1)))
    summed[normalize_axis(axis, x.rank())] = x.dim(axis);
  if (!is_static(summed)) return {};
  return emit(Op::MEAN, sum.operands(), sum.producer()->options) *
         static_cast<double>(element_count(summed));
}

}  // namespace pare
