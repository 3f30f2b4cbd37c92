// Nodes whose result is one of their operands.
#include "converter/passes/passes.h"

namespace pare {
namespace {

// The value of a constant, or of a tensor that is filled with one.
std::optional<double> uniform(Wire x) {
  while (x.is(Op::CAST) && x.in(0).type() == DataType::kBool) x = x.in(0);
  return x.is(Op::FILL) ? x.in(1).uniform_value() : x.uniform_value();
}

// Whether `other` cannot be what gives the result its size along any axis.
bool never_widens(Wire kept, Wire other) {
  while (other.is(Op::CAST)) other = other.in(0);
  if (other.is(Op::FILL) && other.in(0).is(Op::SHAPE)) {  // as dropout sizes its mask
    const Wire measured = other.in(0).in(0);
    if (measured == kept || ((kept.is(Op::MUL) || kept.is(Op::DIV)) && measured == kept.in(0) &&
                             kept.in(1).rank() == 0))
      return true;
  }
  for (int i = 1; i <= other.rank(); ++i) {
    if (i > kept.rank() ||
        (other.dim(-i) != 1 && (other.dim(-i) == kDynamic || other.dim(-i) != kept.dim(-i))))
      return false;
  }
  return true;
}

Wire without_neutral(Wire result, double neutral, bool commutes) {
  for (size_t side = 0; side < (commutes ? 2 : 1); ++side) {
    const Wire kept = result.in(side);
    const Wire other = result.in(1 - side);
    if (uniform(other) == neutral && never_widens(kept, other)) return kept;
  }
  return {};
}

Wire chosen_side(Wire result) {
  const std::optional<double> condition = uniform(result.in(0));
  if (!condition) return {};
  const Wire kept = result.in(*condition != 0 ? 1 : 2);
  return never_widens(kept, result.in(0)) && never_widens(kept, result.in(*condition != 0 ? 2 : 1))
             ? kept
             : Wire();
}

}  // namespace

Wire remove_identity(Wire result) {
  const Op op = result.producer()->op;
  if (!result.is(op)) return {};
  const auto keeps_shape = [&] {
    return is_static(result.shape()) && result.shape() == result.in(0).shape();
  };
  switch (op) {
    case Op::ADD:
    case Op::SUB:
      return without_neutral(result, 0, op == Op::ADD);
    case Op::MUL:
    case Op::DIV:
    case Op::POW:
      return without_neutral(result, 1, op == Op::MUL);
    case Op::SELECT_V2:
      return chosen_side(result);
    case Op::STRIDED_SLICE:
      return keeps_shape() && result.in(3).uniform_value() == 1 ? result.in(0) : Wire();
    case Op::PAD:
    case Op::PADV2:
    case Op::MIRROR_PAD:
      return result.in(1).uniform_value() == 0 ? result.in(0) : Wire();
    case Op::RESHAPE:
    case Op::SLICE:
    case Op::TILE:
    case Op::BROADCAST_TO:
    case Op::RESIZE_BILINEAR:
    case Op::RESIZE_NEAREST_NEIGHBOR:
    case Op::SUM:
    case Op::MEAN:
    case Op::REDUCE_MAX:
    case Op::REDUCE_MIN:
      return keeps_shape() ? result.in(0) : Wire();
    default:
      return {};
  }
}

}  // namespace pare
