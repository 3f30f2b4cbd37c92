// TF1's TensorArray and TF2's tensor lists. A TensorArray's contents travel with its "flow" value.
#include <algorithm>

#include "converter/lowering/call.h"
#include "runtime/ops/op.h"

namespace pare {
namespace {

const TensorList& array_of(const Call& c) { return c.symbol(c.count() - 1).as_list(); }
const TensorList& list_of(const Call& c) { return c.symbol(0).as_list(); }

// A scalar -1 stands for an unknown rank.
std::optional<Shape> declared_shape(Wire shape) {
  if (shape.rank() == 0) return std::nullopt;
  Shape sizes;
  for (const int64_t size : shape.partial_ints())
    sizes.push_back(size < 0 ? kDynamic : to_dimension(size));
  return sizes;
}

TensorList empty_list(const Call& c, Wire shape, Wire size) {
  return {.type = c.attr.type("element_dtype", DataType::kFloat32),
          .element_shape = declared_shape(shape),
          .size = size};
}

// Whether `indices` is 0, 1, 2 and so on, as it is wherever TensorFlow stacks or unstacks.
bool counts_up(Wire indices) {
  if (indices.is_constant())
    return indices.rank() == 1 && ints_of(indices) == sequence(indices.dim(0));
  return indices.is(Op::RANGE) && indices.in(0).uniform_value() == 0 &&
         indices.in(2).uniform_value() == 1;
}

Wire gather_elements(const TensorList& list, Wire indices) {
  if (indices.is_constant() && !list.packed && element_count(indices.shape()) > 0) {
    Wires rows;
    for (const int32_t index : ints_of(indices))
      rows.push_back(list.read(int_scalar(indices, index)));
    return pack(rows, 0);
  }
  const Wire rows = list.stacked();
  const bool takes_all =
      counts_up(indices) &&
      (indices.is_constant() ? indices.dim(0) == rows.dim(0) : indices.in(1) == list.size);
  return takes_all ? rows : gather(rows, indices);
}

TensorList scatter_elements(TensorList list, Wire indices, Wire rows) {
  // A dynamic number of rows into a list of dynamic size is how TensorFlow unstacks a tensor.
  const std::optional<double> size = list.size.uniform_value();
  const bool fills_all =
      size ? *size == rows.dim(0) || (list.grows && *size < rows.dim(0)) : rows.dim(0) == kDynamic;
  if (counts_up(indices) && fills_all && !list.packed && list.items.empty())
    return TensorList::of_rows(rows, list.grows);
  require(rows.dim(0) != kDynamic, "it scatters a dynamic number of elements");
  for (int32_t row = 0; row < rows.dim(0); ++row)
    list = list.written(pick(indices, 0, row), pick(rows, 0, row));
  return list;
}

// The elements joined along their first axis, and each one's length.
Wires concatenate_elements(const TensorList& list) {
  if (list.packed || list.items.empty()) {
    const Wire rows = list.stacked();
    return {reshape(rows, concat({ints(rows, {-1}), slice(shape_of(rows), 0, 2)}, 0)),
            cast(fill(reshape(list.size, {1}), size_along(rows, 1)), DataType::kInt64)};
  }
  Wires parts;
  Wires lengths;
  for (int32_t i = 0; i < ints_of(list.size).at(0); ++i) {
    lengths.push_back(size_along(parts.emplace_back(list.read(int_scalar(list.size, i))), 0));
  }
  return {concat(parts, 0), cast(pack(lengths, 0), DataType::kInt64)};
}

TensorList split_elements(TensorList list, Wire whole, Wire lengths) {
  int32_t start = 0;
  int32_t index = 0;
  for (const int32_t length : ints_of(lengths)) {
    const int32_t end = to_dimension(int64_t{start} + length);
    list =
        list.written(int_scalar(whole, index++), slice(whole, 0, std::exchange(start, end), end));
  }
  return list;
}

TensorList growing(TensorList list) {
  list.grows = true;
  return list;
}

}  // namespace

std::vector<Rule> tensor_list_rules() {
  return {
      {"TensorArrayV3",
       [](const Call& c) -> Lowered {
         const TensorList list{c.attr.type("dtype", DataType::kFloat32),
                               c.attr.shape("element_shape"), c.index(0),
                               c.attr.flag("dynamic_size")};
         return Symbols{{int_scalar(c[0], 0)}, symbol_of(list)};
       }},
      {"TensorArrayReadV3", [](const Call& c) -> Lowered { return array_of(c).read(c.index(1)); }},
      {"TensorArrayWriteV3",
       [](const Call& c) -> Lowered { return symbol_of(array_of(c).written(c.index(1), c[2])); }},
      {"TensorArraySizeV3", [](const Call& c) -> Lowered { return array_of(c).size; }},
      {"TensorArrayGatherV3",
       [](const Call& c) -> Lowered { return gather_elements(array_of(c), c.index(1)); }},
      {"TensorArrayScatterV3",
       [](const Call& c) -> Lowered {
         return symbol_of(scatter_elements(array_of(c), c.index(1), c[2]));
       }},
      {"TensorArrayConcatV3",
       [](const Call& c) -> Lowered { return concatenate_elements(array_of(c)); }},
      {"TensorArraySplitV3",
       [](const Call& c) -> Lowered { return symbol_of(split_elements(array_of(c), c[1], c[2])); }},
      {"TensorListReserve",
       [](const Call& c) -> Lowered { return symbol_of(empty_list(c, c[0], c.index(1))); }},
      {"EmptyTensorList",
       [](const Call& c) -> Lowered {
         return symbol_of(growing(empty_list(c, c[0], int_scalar(c[0], 0))));
       }},
      {"TensorListFromTensor",
       [](const Call& c) -> Lowered { return symbol_of(TensorList::of_rows(c[0])); }},
      {"TensorListGetItem", [](const Call& c) -> Lowered { return list_of(c).read(c.index(1)); }},
      {"TensorListSetItem",
       [](const Call& c) -> Lowered {
         const bool grows = c.attr.flag("resize_if_index_out_of_bounds");
         return symbol_of((grows ? growing(list_of(c)) : list_of(c)).written(c.index(1), c[2]));
       }},
      {"TensorListPushBack",
       [](const Call& c) -> Lowered {
         return symbol_of(growing(list_of(c)).written(list_of(c).size, c[1]));
       }},
      {"TensorListLength", [](const Call& c) -> Lowered { return list_of(c).size; }},
      {"TensorListStack", [](const Call& c) -> Lowered { return list_of(c).stacked(); }},
      {"TensorListGather",
       [](const Call& c) -> Lowered { return gather_elements(list_of(c), c.index(1)); }},
      {"TensorListScatterIntoExistingList",
       [](const Call& c) -> Lowered {
         return symbol_of(scatter_elements(list_of(c), c.index(2), c[1]));
       }},
      {"TensorListConcat TensorListConcatV2",
       [](const Call& c) -> Lowered { return concatenate_elements(list_of(c)); }},
      {"TensorListSplit",
       [](const Call& c) -> Lowered {
         return symbol_of(
             split_elements(growing(empty_list(c, c[1], int_scalar(c[0], 0))), c[0], c[2]));
       }},
  };
}

}  // namespace pare
