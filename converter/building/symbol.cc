#include "converter/building/symbol.h"

#include <algorithm>

#include "runtime/base/limits.h"

namespace pare {
namespace {

Wire zeros_of(const TensorList& list, Wire example) {
  const auto written =
      std::ranges::find_if(list.items, [](Wire item) { return static_cast<bool>(item); });
  if (!example && written != list.items.end()) example = *written;
  require(example || (list.element_shape && is_static(*list.element_shape)),
          "it reads a list whose elements are neither written nor of known shape");
  return fill(example ? shape_of(example) : ints(list.size, *list.element_shape),
              constant(list.size, Array::filled(list.type, {}, 0)));
}

int32_t constant_index(Wire index) {
  const Ints values = ints_of(index);
  require(values.size() == 1 && values[0] >= 0 && static_cast<size_t>(values[0]) <= limits::kNodes,
          "a list's index or size is out of range");
  return values[0];
}

}  // namespace

Wire TensorList::read(Wire index) const {
  if (!index.is_constant()) return gather(stacked(), index);
  const int32_t position = constant_index(index);
  if (packed) return pick(packed, 0, position);
  return position < std::ssize(items) && items[position] ? items[position] : zeros_of(*this, {});
}

TensorList TensorList::written(Wire index, Wire value) const {
  TensorList result = *this;
  if (grows) result.size = maximum(size, index + 1);
  if (index.is_constant() && !packed && result.size.is_constant()) {
    const int32_t position = constant_index(index);
    require(position < constant_index(result.size), "it writes beyond the end of a list");
    result.items.resize(std::max<size_t>(items.size(), position + 1));
    result.items[position] = value;
    return result;
  }
  Wire rows = stacked(value);
  if (!is_static(value.shape())) {  // a loop's buffer learns such sizes at its first write
    rows = broadcast_to(rows, concat({reshape(size, {1}), shape_of(value)}, 0));
  }
  if (grows)
    rows = concat({rows, fill(concat({reshape(result.size - size, {1}), shape_of(value)}, 0),
                              scalar(value, 0))},
                  0);
  Wires start(value.rank() + 1, scalar(index, 0));
  start[0] = index;
  result.items.clear();
  result.packed = emit(Op::DYNAMIC_UPDATE_SLICE, {rows, expand_dims(value, 0), pack(start, 0)});
  return result;
}

Wire TensorList::stacked(Wire example) const {
  if (packed) return packed;
  if (items.empty()) {
    const Wire zeros = zeros_of(*this, example);
    return fill(concat({reshape(size, {1}), shape_of(zeros)}, 0), scalar(zeros, 0));
  }
  Wires rows = items;
  rows.resize(constant_index(size));
  if (std::ranges::count(rows, Wire()) > 0)
    std::ranges::replace(rows, Wire(), zeros_of(*this, example));
  return pack(rows, 0);
}

TensorList TensorList::of_rows(Wire rows, bool grows) {
  return {.type = rows.type(), .size = size_along(rows, 0), .grows = grows, .packed = rows};
}

Wire Symbol::tensor() const {
  require(!noise,
          "it uses random numbers, so no result could be verified. If this is dropout, turn it off "
          "with --set, as in keep_prob=1, rate=0 or is_training=false");
  if (variable) return variable->value;
  require(static_cast<bool>(wire), "it gets a list, a table or a seed where a tensor is needed");
  return wire;
}

const TensorList& Symbol::as_list() const {
  require(list != nullptr,
          "it needs a tensor list that was made within the converted part of the graph");
  return *list;
}

}  // namespace pare
