#include "graph/complex_parts.h"

namespace pare {
namespace {

bool is_packed_pair(Wire complex) {
  if (!complex.is(Op::BITCAST) || !complex.in(0).is(Op::PACK)) return false;
  const Wire pairs = complex.in(0);
  return pairs.type() == DataType::kFloat32 && pairs.options<fb::PackOptions>().axis() == -1;
}

}  // namespace

ComplexParts ComplexParts::of(Wire complex) {
  require(complex.type() == DataType::kComplex64, "it needs complex64 values, not {}",
          name_of(complex.type()));
  if (complex.is(Op::CAST)) return {complex.in(0)};
  if (is_packed_pair(complex)) return {complex.in(0).in(0), complex.in(0).in(1)};
  const Wire imaginary = unary(Op::IMAG, complex);
  return {unary(Op::REAL, complex), imaginary.uniform_value() == 0 ? Wire() : imaginary};
}

// In memory, a complex64 value is its two parts side by side.
Wire ComplexParts::joined() const {
  require(real.type() == DataType::kFloat32, "the parts of a complex number must be floats");
  if (!imaginary) return cast(real, DataType::kComplex64);
  return real.builder().add_node({.op = Op::BITCAST}, {pack({real, imaginary}, -1)},
                                 {DataType::kComplex64})[0];
}

Wire ComplexParts::imaginary_or_zeros() const { return imaginary ? imaginary : zeros_like(real); }

bool is_joined(Wire complex) { return complex.is(Op::CAST) || is_packed_pair(complex); }

Wire zeros_like(Wire x) { return fill(shape_of(x), scalar(x, 0)); }

}  // namespace pare
