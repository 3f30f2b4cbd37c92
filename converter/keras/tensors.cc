#include "converter/keras/tensors.h"

#include <algorithm>

namespace pare::keras {

// Adding is what delegates take. The number is so large that the sum is the number itself, so a row
// that is all hidden has equal scores, as it has in Keras.
Wire hidden_where_false(Wire scores, Wire mask) {
  constexpr double kHidden = -1e20;
  return scores + (1 - cast(mask, DataType::kFloat32)) * kHidden;
}

Wire with_trailing_axes(Wire x, int rank) {
  while (x.rank() < rank) x = expand_dims(x, -1);
  return x;
}

std::vector<Operand> sizes_of(Wire x, int begin, int end) {
  std::vector<Operand> sizes;
  for (int axis = begin; axis < end; ++axis) sizes.emplace_back(size_along(x, axis));
  return sizes;
}

Wire size_across(Wire x, int begin, int end) {
  Wire product = int_scalar(x, 1);
  for (int axis = begin; axis < end; ++axis) product = product * size_along(x, axis);
  return product;
}

Wire repeated(Wire x, int axis, int32_t times) {
  require(times > 0, "it cannot repeat {} times", times);
  if (times == 1) return x;
  return gather(x, binary(Op::FLOOR_DIV, iota(size_along(x, axis) * times), times),
                normalize_axis(axis, x.rank()));
}

Wire flipped(Wire x, int axis) {
  return emit(Op::REVERSE_V2, {x, ints(x, {normalize_axis(axis, x.rank())})});
}

Wire unit_length(Wire x, const Ints& axes, double least) {
  return x * unary(Op::RSQRT, maximum(reduce(Op::SUM, unary(Op::SQUARE, x), axes, true), least));
}

Wires promoted(Wires values) {
  using enum DataType;
  const auto count_of = [&](DataType type) {
    return std::ranges::count(values, type, &Wire::type);
  };
  if (values.empty() || count_of(values[0].type()) == std::ssize(values)) return values;
  const DataType type = count_of(kFloat32) > 0 ? kFloat32 : count_of(kInt64) > 0 ? kInt64 : kInt32;
  for (Wire& value : values) value = cast(value, type);
  return values;
}

}  // namespace pare::keras
