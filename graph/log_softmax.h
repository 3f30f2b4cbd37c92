#pragma once

#include "graph/ops.h"

namespace pare {

// The result of a LOG_SOFTMAX from simpler ops. Very unlikely classes keep their digits, which the
// logarithm of a SOFTMAX would lose.
inline Wire spelled_out_log_softmax(Wire result) {
  const Wire x = result.in(0);
  const Ints last = {x.rank() - 1};
  const Wire shifted = x - reduce(Op::REDUCE_MAX, x, last, true);
  return shifted - unary(Op::LOG, reduce(Op::SUM, unary(Op::EXP, shifted), last, true));
}

}  // namespace pare
