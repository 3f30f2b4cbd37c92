#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "graph/ops.h"

namespace pare {

// A TensorArray or a TF2 tensor list. While every index is a constant it is only bookkeeping, and
// costs no node; otherwise it is one tensor with the elements along its first axis.
struct TensorList {
  DataType type = DataType::kFloat32;
  // As far as the graph declares it.
  std::optional<Shape> element_shape;
  // An int32 scalar.
  Wire size;
  // Whether writing past the end extends it.
  bool grows = false;
  // An absent or missing item has not been written. Unused if `packed` is set.
  Wires items;
  Wire packed;

  Wire read(Wire index) const;
  TensorList written(Wire index, Wire value) const;
  // All elements as one tensor. Unwritten ones are zeros, shaped like `example` if it is given.
  Wire stacked(Wire example = {}) const;
  static TensorList of_rows(Wire rows, bool grows = false);

  bool operator==(const TensorList&) const = default;
};

// Random values in [low, high), which dropout compares with its rate. Where the rate makes the
// outcome certain the noise goes away; anywhere else it is an error.
struct Noise {
  double low;
  double high;
  Wire shape;
};

// A variable that a run writes to. Lowering follows the order of the writes, and changes `value`.
struct Variable {
  Wire value;
  // Whether writes may only put zeros in it.
  bool is_only_masked = false;
};

// A lookup table that never changes.
struct ConstantTable {
  Array keys;
  Array values;
};

// What a TensorFlow tensor has become. One member is set, or none for what no output may need.
struct Symbol {
  Wire wire;
  std::shared_ptr<const TensorList> list;
  std::shared_ptr<const Noise> noise;
  std::shared_ptr<Variable> variable;
  std::shared_ptr<const ConstantTable> table;

  bool operator==(const Symbol&) const = default;
  // These fail for the other kinds, except that a variable gives its value.
  Wire tensor() const;
  const TensorList& as_list() const;
};

using Symbols = std::vector<Symbol>;

inline Symbol symbol_of(TensorList list) {
  return {.list = std::make_shared<TensorList>(std::move(list))};
}

}  // namespace pare
