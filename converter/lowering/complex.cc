#include "converter/lowering/complex.h"

#include <algorithm>

#include "graph/complex_parts.h"

namespace pare {
namespace {

constexpr std::string_view kReshapes = "Reshape ExpandDims Squeeze";
// These do the same to both parts.
constexpr std::string_view kLinear =
    "Reshape ExpandDims Squeeze Transpose StridedSlice Slice Concat ConcatV2 Pack Unpack Split "
    "SplitV Pad PadV2 MirrorPad Tile Reverse ReverseV2 Roll Gather GatherV2 GatherNd ScatterNd "
    "BroadcastTo Fill ZerosLike Select SelectV2 Add AddV2 AddN BiasAdd Sub Neg Sum Mean Cumsum "
    "UnsortedSegmentSum MatrixDiagPartV3";
constexpr std::string_view kProducts = "Mul MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum";

bool is_complex(const Symbol& symbol) {
  return symbol.wire && symbol.wire.type() == DataType::kComplex64;
}

// The rule's results for the same node with other operands.
Symbols apply_to(const Rule& rule, const Call& c, Symbols operands) {
  const Call other(c.program, c.frame, c.node, std::move(operands));
  Symbols results = rule.lower(other).symbols;
  c.attributes_read = other.attributes_read;
  return results;
}

Lowered lower_linear(const Rule& rule, const Call& c) {
  Symbols reals = c.symbols;
  Symbols imaginaries = c.symbols;
  bool is_real = true;
  for (size_t i = 0; i < c.count(); ++i) {
    if (!is_complex(c.symbols[i])) continue;
    const ComplexParts z = ComplexParts::of(c[i]);
    reals[i] = {z.real};
    imaginaries[i] = {z.imaginary_or_zeros()};
    is_real = is_real && !z.imaginary;
  }
  reals = apply_to(rule, c, reals);
  imaginaries = is_real ? Symbols(reals.size()) : apply_to(rule, c, imaginaries);
  Wires results;
  for (size_t i = 0; i < reals.size(); ++i)
    results.push_back(ComplexParts{reals[i].tensor(), imaginaries[i].wire}.joined());
  return results;
}

// `times` is any product of two real tensors.
template <typename Times>
ComplexParts product(const ComplexParts& a, const ComplexParts& b, const Times& times) {
  if (!a.imaginary) return b.map([&](Wire part) { return times(a.real, part); });
  if (!b.imaginary) return a.map([&](Wire part) { return times(part, b.real); });
  return {times(a.real, b.real) - times(a.imaginary, b.imaginary),
          times(a.real, b.imaginary) + times(a.imaginary, b.real)};
}

Lowered lower_product(const Rule& rule, const Call& c) {
  require(c.count() == 2, "it takes two complex operands");
  const auto factor = [&](size_t index, std::string_view adjoint) {
    const ComplexParts z = ComplexParts::of(c[index]);
    return c.attr.flag(adjoint) ? z.conjugate() : z;
  };
  const auto times = [&](Wire a, Wire b) { return apply_to(rule, c, {{a}, {b}})[0].tensor(); };
  return product(factor(0, "adj_x"), factor(1, "adj_y"), times).joined();
}

ComplexParts times(const ComplexParts& a, const ComplexParts& b) {
  return product(a, b, [](Wire x, Wire y) { return x * y; });
}

ComplexParts quotient(const ComplexParts& a, const ComplexParts& b) {
  if (!b.imaginary) return a.map([&](Wire part) { return part / b.real; });
  // Scaled first, so that the squares neither overflow nor vanish.
  const Wire size = maximum(unary(Op::ABS, b.real), unary(Op::ABS, b.imaginary));
  const ComplexParts unit = b.map([&](Wire part) { return part / size; });
  const Wire divisor = unit.real * b.real + unit.imaginary * b.imaginary;
  return times(a, unit.conjugate()).map([&](Wire part) { return part / divisor; });
}

ComplexParts exponential(const ComplexParts& z) {
  const Wire size = unary(Op::EXP, z.real);
  if (!z.imaginary) return {size};
  return {size * unary(Op::COS, z.imaginary), size * unary(Op::SIN, z.imaginary)};
}

Lowered lower_cast(const Rule& rule, const Call& c, bool gives_complex) {
  if (!is_complex(c.symbol(0))) return ComplexParts{cast(c[0], DataType::kFloat32)}.joined();
  if (gives_complex) return c[0];
  require(c.attr.at("DstT").type() != tf::DT_BOOL, "complex numbers cannot be cast to bool");
  return apply_to(rule, c, {{ComplexParts::of(c[0]).real}});
}

}  // namespace

Lowered apply_rule(const Rule& rule, const Call& call) {
  const std::string& op = call.op();
  const bool gives_complex = op == "Cast" && call.attr.at("DstT").type() == tf::DT_COMPLEX64;
  if (!gives_complex && std::ranges::none_of(call.symbols, is_complex)) return rule.lower(call);
  if (op == "Cast") return lower_cast(rule, call, gives_complex);
  if (is_one_of(op, kReshapes) && !is_joined(call[0])) return rule.lower(call);
  if (is_one_of(op, kLinear) || (op == "Einsum" && call.count() == 1))
    return lower_linear(rule, call);
  if (is_one_of(op, kProducts)) return lower_product(rule, call);
  const auto parts = [&](size_t index) { return ComplexParts::of(call[index]); };
  if (is_one_of(op, "Shape Size Rank") && is_joined(call[0]))
    return apply_to(rule, call, {{parts(0).real}});
  if (is_one_of(op, "Div RealDiv")) return quotient(parts(0), parts(1)).joined();
  if (op == "Reciprocal") return quotient({scalar(parts(0).real, 1)}, parts(0)).joined();
  if (op == "Square") return times(parts(0), parts(0)).joined();
  if (op == "Exp") return exponential(parts(0)).joined();
  return rule.lower(call);
}

}  // namespace pare
