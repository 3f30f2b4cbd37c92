// Matrix products, einsum and diagonals.
#include <algorithm>

#include "converter/building/einsum.h"
#include "converter/lowering/call.h"

namespace pare {
namespace {

// How far each element of a matrix lies above the main diagonal.
Wire diagonal_offsets(Wire matrices) {
  return iota(size_along(matrices, -1)) - expand_dims(iota(size_along(matrices, -2)), 1);
}

Lowered lower_band(const Call& c) {
  const Wire offsets = diagonal_offsets(c[0]);
  const auto within = [&](Wire distance, Wire bound) {
    return either(less(bound, 0), less_equal(distance, bound));
  };
  return select(both(within(-offsets, c.saturated(1)), within(offsets, c.saturated(2))), c[0], 0);
}

Wire diagonal_part(Wire x, int32_t offset) {
  const int32_t rows = x.dim(-2);
  const int32_t columns = x.dim(-1);
  require(rows != kDynamic && columns != kDynamic && offset > -rows && offset < columns,
          "it needs matrices of known size that have that diagonal");
  const int32_t length = std::min(rows + std::min(offset, 0), columns - std::max(offset, 0));
  const int32_t first = offset >= 0 ? offset : -offset * columns;
  const Wire flat =
      reshape(x, concat({slice(shape_of(x), 0, 0, -2), ints(x, {rows * columns})}, 0));
  return slice(flat, -1, first, first + (length - 1) * (columns + 1) + 1, columns + 1);
}

void require_main_diagonal(const Call& c, size_t operand) {
  require(c.count() <= operand || c[operand].uniform_value() == 0,
          "only the main diagonal is supported");
}

Lowered lower_diagonal(const Call& c) {
  require_main_diagonal(c, 1);
  for (size_t i = 2; i < std::min<size_t>(c.count(), 4); ++i)
    require(c.integer(i) == -1 || c.integer(i) == c[0].dim(-1),
            "only square results are supported");
  const Wire matrices = unary(Op::MATRIX_DIAG, c[0]);
  return c.count() < 5 || c[4].uniform_value() == 0
             ? matrices
             : select(equal(diagonal_offsets(matrices), 0), matrices, c[4]);
}

Lowered lower_cross(const Call& c) {
  const auto turned = [&](size_t operand, const Ints& order) {
    return gather(c[operand], ints(c[0], order), -1);
  };
  return turned(0, {1, 2, 0}) * turned(1, {2, 0, 1}) - turned(0, {2, 0, 1}) * turned(1, {1, 2, 0});
}

}  // namespace

std::vector<Rule> matrix_rules() {
  return {
      {"MatMul SparseMatMul",
       [](const Call& c) -> Lowered {
         return product(c[0], c[1], c.attr.flag("transpose_a"), c.attr.flag("transpose_b"));
       }},
      {"BatchMatMul BatchMatMulV2 BatchMatMulV3",
       [](const Call& c) -> Lowered {
         const DataType type = c.attr.type("Tout", c[0].type());
         return product(cast(c[0], type), cast(c[1], type), c.attr.flag("adj_x"),
                        c.attr.flag("adj_y"));
       }},
      {"Einsum",
       [](const Call& c) -> Lowered { return einsum(c.attr.text("equation"), c.tensors()); }},
      {"MatrixBandPart", lower_band},
      {"MatrixDiag MatrixDiagV2 MatrixDiagV3", lower_diagonal},
      {"MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3",
       [](const Call& c) -> Lowered {
         return diagonal_part(c[0], c.count() > 1 ? c.integer(1) : 0);
       }},
      {"MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3",
       [](const Call& c) -> Lowered {
         require_main_diagonal(c, 2);
         return emit(Op::MATRIX_SET_DIAG, {c[0], c[1]});
       }},
      {"Diag",
       [](const Call& c) -> Lowered {
         return reshape(unary(Op::MATRIX_DIAG, reshape(c[0], {-1})),
                        concat({shape_of(c[0]), shape_of(c[0])}, 0));
       }},
      {"DiagPart",
       [](const Call& c) -> Lowered {
         const Wire half = slice(shape_of(c[0]), 0, 0, c[0].rank() / 2);
         const Wire side = reduce(Op::REDUCE_PROD, half, {0});
         return reshape(diagonal_part(reshape_to_sizes(c[0], {side, side}), 0), half);
       }},
      {"Cross", lower_cross},
  };
}

}  // namespace pare
