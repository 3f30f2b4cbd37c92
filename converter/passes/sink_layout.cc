// Moves transposes and reshapes later, past ops that do not care about them. They then meet and
// cancel, and what stood behind them meets the layer before. This is how a channels-first graph
// loses its transposes, and how a 1-D convolution gets its bias and activation.
#include <algorithm>

#include "converter/passes/passes.h"
#include "runtime/ops/unary.h"

namespace pare {
namespace {

bool is_elementwise(Op op) {
  switch (op) {
    case Op::ADD:
    case Op::SUB:
    case Op::MUL:
    case Op::DIV:
    case Op::MAXIMUM:
    case Op::MINIMUM:
    case Op::SQUARED_DIFFERENCE:
    case Op::POW:
    case Op::PRELU:
    case Op::FAKE_QUANT:
      return true;
    default:
      return is_unary(op);
  }
}

Wire with_rank(Wire constant, int rank) {
  Shape shape = constant.shape();
  shape.insert(shape.begin(), rank - constant.rank(), 1);
  return reshape(constant, shape);
}

class Transposition {
 public:
  explicit Transposition(Wire transposed)
      : order_(ints_of(transposed.in(1))), inverse_(order_.size()) {
    for (int axis = 0; axis < std::ssize(order_); ++axis) {
      order_[axis] = normalize_axis(order_[axis], transposed.rank());
      inverse_[order_[axis]] = axis;
    }
  }

  Wire sink(Wire result) const {
    const Op op = result.producer()->op;
    if (is_elementwise(op)) return past_all_operands(result, result.producer()->options);
    switch (op) {
      case Op::CONCATENATION:
        return past_all_operands(
            result,
            Options::make(fb::CreateConcatOptions,
                          before(result.options<fb::ConcatOptions>().axis()), Activation::NONE));
      case Op::PAD:
      case Op::PADV2:
      case Op::MIRROR_PAD: {
        Wires operands = result.operands();
        operands[0] = operands[0].in(0);
        operands[1] = gather(operands[1], ints(result, inverse_));
        return transpose(reemit(result, operands), order_);
      }
      case Op::MEAN:
      case Op::SUM:
      case Op::REDUCE_MAX:
      case Op::REDUCE_MIN:
        return result.in(1).is_constant() ? past_reduction(result) : Wire();
      default:
        return {};
    }
  }

 private:
  int32_t before(int32_t axis) const {
    return order_[normalize_axis(axis, static_cast<int>(order_.size()))];
  }

  Wire past_all_operands(Wire result, Options options) const {
    if (result.rank() != std::ssize(order_)) return {};
    Wires operands = result.operands();
    for (Wire& operand : operands) {
      if (operand.is_constant() || (is_static(operand.shape()) &&
                                    std::ranges::count(operand.shape(), 1) + 1 >= operand.rank() &&
                                    !operand.is(Op::TRANSPOSE))) {
        operand = operand.rank() == 0 ? operand
                                      : transpose(with_rank(operand, result.rank()),
                                                  inverse_);  // moves no data unless it folds
      } else if (operand.is(Op::TRANSPOSE) && operand.in(1).is_constant() &&
                 ints_of(operand.in(1)) == order_) {
        operand = operand.in(0);
      } else {
        return {};
      }
    }
    return transpose(reemit(result, operands, std::move(options)), order_);
  }

  Wire past_reduction(Wire result) const {
    Ints axes = ints_of(result.in(1));
    for (int32_t& axis : axes) axis = before(axis);
    const bool keeps = result.options<fb::ReduceOptions>().keep_dims();
    Ints order;
    for (const int32_t axis : order_) {
      if (keeps || std::ranges::count(axes, axis) == 0) order.push_back(axis);
    }
    Ints sorted = order;
    std::ranges::sort(sorted);
    for (int32_t& axis : order)
      axis = static_cast<int32_t>(std::ranges::find(sorted, axis) - sorted.begin());
    return transpose(reduce(result.producer()->op, result.in(0).in(0), axes, keeps), order);
  }

  Ints order_;
  Ints inverse_;
};

Wire sink_reshape(Wire result, Wire reshaped) {
  const Wire source = reshaped.in(0);
  if (!is_elementwise(result.producer()->op) || result.shape() != reshaped.shape() ||
      !reshaped.in(1).is_constant() || source.rank() == 0 || source.rank() > 4)
    return {};
  Wires operands = result.operands();
  for (Wire& operand : operands) {
    const int64_t size = element_count(operand.shape());
    if (operand.is_private(Op::RESHAPE) && operand.in(0).shape() == source.shape() &&
        operand.shape() == result.shape() && (operand == reshaped || size != kDynamic)) {
      operand = operand.in(0);
    } else if (operand.is_constant() &&
               (size == 1 || (size == operand.dim(-1) && size == source.dim(-1)))) {
      operand = reshape(operand, size == 1 ? Shape{} : Shape{-1});
    } else {
      return {};
    }
  }
  return reshape(reemit(result, operands), reshaped.in(1));
}

}  // namespace

Wire sink_layout(Wire result) {
  const Op op = result.producer()->op;
  const size_t candidates =
      is_elementwise(op) || op == Op::CONCATENATION ? result.producer()->inputs.size() : 1;
  for (size_t i = 0; i < candidates; ++i) {
    const Wire operand = result.in(i);
    // A shared transpose is copied, which pays only if what it undoes is a layer's own transpose.
    if (operand.is(Op::TRANSPOSE) && operand.in(1).is_constant() &&
        (operand.has_one_use() || ints_of(operand.in(1)) == Ints{0, 3, 1, 2})) {
      return Transposition(operand).sink(result);
    }
    if (operand.is_private(Op::RESHAPE)) return sink_reshape(result, operand);
  }
  return {};
}

}  // namespace pare
