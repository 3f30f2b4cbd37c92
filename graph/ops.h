#pragma once

#include "graph/builder.h"

// Shorthand for adding nodes. Each function adds to the builder of its first operand, and adds
// nothing where the result would only be a copy of that operand.
namespace pare {

using Ints = std::vector<int32_t>;

// A node with one output.
Wire emit(Op op, const Wires& inputs, Options options = {});
Wires emit_many(Op op, const Wires& inputs, size_t outputs, Options options = {});
// The node that makes `result`, again, on other operands.
Wire reemit(Wire result, const Wires& inputs);
Wire reemit(Wire result, const Wires& inputs, Options options);

// Constants in the builder of `near`.
Wire constant(Wire near, Array values);
Wire ints(Wire near, Ints values);
Wire int_scalar(Wire near, int32_t value);
// A scalar of the same type as `like`.
Wire scalar(Wire like, double value);

// Either operand of an arithmetic op may be a number, which takes the other's type.
struct Operand {
  Operand(Wire value) : wire(value) {}      // NOLINT(google-explicit-constructor)
  Operand(double value) : number(value) {}  // NOLINT(google-explicit-constructor)
  Wire wire;
  double number = 0;
};
// Any elementwise op of two operands.
Wire binary(Op op, const Operand& a, const Operand& b);
inline Wire operator+(const Operand& a, const Operand& b) { return binary(Op::ADD, a, b); }
inline Wire operator-(const Operand& a, const Operand& b) { return binary(Op::SUB, a, b); }
inline Wire operator*(const Operand& a, const Operand& b) { return binary(Op::MUL, a, b); }
inline Wire operator/(const Operand& a, const Operand& b) { return binary(Op::DIV, a, b); }
inline Wire operator-(Wire x) { return emit(Op::NEG, {x}); }
inline Wire maximum(const Operand& a, const Operand& b) { return binary(Op::MAXIMUM, a, b); }
inline Wire minimum(const Operand& a, const Operand& b) { return binary(Op::MINIMUM, a, b); }
inline Wire less(const Operand& a, const Operand& b) { return binary(Op::LESS, a, b); }
inline Wire less_equal(const Operand& a, const Operand& b) { return binary(Op::LESS_EQUAL, a, b); }
inline Wire equal(const Operand& a, const Operand& b) { return binary(Op::EQUAL, a, b); }
inline Wire both(Wire a, Wire b) { return binary(Op::LOGICAL_AND, a, b); }
inline Wire either(Wire a, Wire b) { return binary(Op::LOGICAL_OR, a, b); }
inline Wire unary(Op op, Wire x) { return emit(op, {x}); }
Wire select(Wire condition, const Operand& if_true, const Operand& if_false);
Wire cast(Wire x, DataType type);

// int32. Known dimensions stay known to later shape inference, even where others are dynamic.
Wire shape_of(Wire x);
Wire size_along(Wire x, int axis);
// `shape` may hold one -1.
Wire reshape(Wire x, const Shape& shape);
Wire reshape(Wire x, Wire shape);
// One scalar per dimension; a number stands for a constant.
Wire reshape_to_sizes(Wire x, const std::vector<Operand>& sizes);
Wire expand_dims(Wire x, int axis);
Wire squeeze(Wire x, int axis);
Wire fill(Wire shape, Wire value);
Wire broadcast_to(Wire x, Wire shape);
// 0, 1, ... up to the int32 scalar `count`.
Wire iota(Wire count);

Wire transpose(Wire x, const Ints& permutation);
Wire move_axis(Wire x, int from, int to);
Wire concat(const Wires& parts, int axis);
Wire pack(const Wires& parts, int axis);
Wires unpack(Wire x, int axis);
Wires split(Wire x, int axis, int count);
// x[begin:end:step] along one axis, by Python's rules.
Wire slice(Wire x, int axis, int32_t begin, int32_t end = INT32_MAX, int32_t step = 1);
// x[index] along one axis, which goes away.
Wire pick(Wire x, int axis, int32_t index);
Wire gather(Wire x, Wire indices, int axis = 0, int batch_dims = 0);
// `amounts` holds a before and an after for each axis.
Wire pad(Wire x, const Ints& amounts, double value = 0);

Wire reduce(Op op, Wire x, const Ints& axes, bool keep_dims = false);
Wire cumsum(Wire x, int axis, bool exclusive = false, bool reverse = false);
// `weights` are [out, in], and `bias` may be absent. Keeps the leading axes of `x`.
Wire fully_connected(Wire x, Wire weights, Wire bias = {});
// Picks FULLY_CONNECTED where `b` is a constant matrix, and BATCH_MATMUL otherwise.
Wire matmul(Wire a, Wire b, bool transpose_a = false, bool transpose_b = false);

// 0 .. count - 1.
Ints sequence(int count);
// A constant's values.
Ints ints_of(Wire x);

}  // namespace pare
