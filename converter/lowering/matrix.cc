// Matrix products, einsum and diagonals.
#include <algorithm>

#include "converter/lowering/call.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

Wire product(Wire a, Wire b, bool transpose_a, bool transpose_b) {
  if (is_float(a.type())) return matmul(a, b, transpose_a, transpose_b);
  // LiteRT multiplies no integer matrices.
  return reduce(Op::SUM,
                expand_dims(transpose_a ? move_axis(a, -1, -2) : a, -1) *
                    expand_dims(transpose_b ? move_axis(b, -1, -2) : b, -3),
                {-2});
}

// A tensor with a letter for each axis.
struct Term {
  Wire value;
  std::string axes;

  bool has(char letter) const { return axes.find(letter) != std::string::npos; }
  Wire size(char letter) const { return size_along(value, static_cast<int>(axes.find(letter))); }

  Wire arranged(const std::string& order) const {
    Ints permutation;
    for (const char letter : order) permutation.push_back(static_cast<int32_t>(axes.find(letter)));
    return transpose(value, permutation);
  }

  void sum_all_but(const std::string& kept) {
    Ints summed;
    for (int axis = 0; axis < std::ssize(axes); ++axis) {
      if (kept.find(axes[axis]) == std::string::npos) summed.push_back(axis);
    }
    value = reduce(Op::SUM, value, summed);
    std::erase_if(axes, [&](char letter) { return kept.find(letter) == std::string::npos; });
  }

  // One axis for each of `batch`, and then one for each of the two groups.
  Wire as_matrices(const std::string& batch, const std::string& rows,
                   const std::string& columns) const {
    std::vector<Operand> sizes;
    for (const char letter : batch) sizes.emplace_back(size(letter));
    for (const std::string& group : {rows, columns}) {
      Wire total = int_scalar(value, 1);
      for (const char letter : group) total = total * size(letter);
      sizes.emplace_back(total);
    }
    return reshape_to_sizes(arranged(batch + rows + columns), sizes);
  }
};

// Digits stand for the axes of "...", counted from its right end.
std::string expand_ellipsis(std::string axes, int rank) {
  const size_t dots = axes.find("...");
  if (dots == std::string::npos) return axes;
  std::string digits;
  for (int i = rank - static_cast<int>(axes.size() - 3); i > 0; --i)
    digits += static_cast<char>('0' + i);
  return axes.replace(dots, 3, digits);
}

Term contract(Term a, Term b, const std::string& result) {
  a.sum_all_but(b.axes + result);
  b.sum_all_but(a.axes + result);
  std::string batch;
  std::string summed;
  std::string rows;
  std::string columns;
  for (const char letter : a.axes) {
    if (!b.has(letter)) {
      rows += letter;
    } else if (result.find(letter) != std::string::npos) {
      batch += letter;
    } else {
      summed += letter;
    }
  }
  for (const char letter : b.axes) {
    if (!a.has(letter)) columns += letter;
  }
  const Wire y = product(a.as_matrices(batch, rows, summed), b.as_matrices(batch, summed, columns),
                         false, false);
  std::vector<Operand> sizes;
  for (int axis = 0; axis < std::ssize(batch); ++axis) sizes.emplace_back(size_along(y, axis));
  for (const char letter : rows) sizes.emplace_back(a.size(letter));
  for (const char letter : columns) sizes.emplace_back(b.size(letter));
  return {reshape_to_sizes(y, sizes), batch + rows + columns};
}

Lowered lower_einsum(const Call& c) {
  std::string equation = c.attr.text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  require(arrow != std::string::npos && c.count() >= 1 && c.count() <= 2,
          "its equation needs one or two operands and a result");
  std::vector<std::string> operands = split(equation.substr(0, arrow), ',');
  operands.resize(c.count());
  std::vector<Term> terms;
  int broadcast_axes = 0;
  for (size_t i = 0; i < c.count(); ++i) {
    const Term& term = terms.emplace_back(Term{c[i], expand_ellipsis(operands[i], c[i].rank())});
    const auto occurs_once = [&](char letter) {
      return std::ranges::count(term.axes, letter) == 1;
    };
    require(std::ssize(term.axes) == c[i].rank() && std::ranges::all_of(term.axes, occurs_once),
            "its equation '{}' repeats an axis or does not fit the operands", equation);
    broadcast_axes =
        std::max(broadcast_axes, static_cast<int>(std::ranges::count_if(
                                     term.axes, [](char letter) { return letter <= '9'; })));
  }
  const std::string written = equation.substr(arrow + 2);
  const std::string result =
      expand_ellipsis(written, static_cast<int>(written.size()) - 3 + broadcast_axes);
  Term term = terms.size() == 2 ? contract(terms[0], terms[1], result) : terms[0];
  term.sum_all_but(result);
  require(std::ranges::is_permutation(term.axes, result),
          "its equation '{}' names an axis that no operand has", equation);
  return term.arranged(result);
}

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
      {"Einsum", lower_einsum},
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
