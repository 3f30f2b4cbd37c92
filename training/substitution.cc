#include "training/substitution.h"

#include "training/kernels.h"

namespace pare {
namespace {

struct Substitution {
  const MatrixView& square;
  const RowSolver& solve;
  bool is_backward;
  Matrix sums;
  Matrix values = sums;

  void run(int64_t first, int64_t count) {
    if (count == 1) return solve(first, sums.row(first), values.row(first));
    const int64_t early_count = count / 2;
    const int64_t late_count = count - early_count;
    const int64_t early = is_backward ? first + late_count : first;
    const int64_t late = is_backward ? first : first + early_count;
    run(early, early_count);
    add_product(square.row_range(late, late_count).column_range(early, early_count),
                values.view().row_range(early, early_count), sums.row(late), sums.columns);
    run(late, late_count);
  }
};

Matrix substitute(const MatrixView& square, int64_t columns, const RowSolver& solve,
                  bool is_backward) {
  Substitution substitution{square, solve, is_backward, Matrix(square.rows, columns)};
  substitution.run(0, square.rows);
  return std::move(substitution.values);
}

Matrix solve_triangle(const MatrixView& triangle, const Matrix& right, bool is_upper) {
  const auto divide = [&](int64_t k, const float* sums, float* values) {
    const float share = 1 / triangle.data[k * (triangle.row_step + triangle.column_step)];
    const float* given = right.row(k);
    for (int64_t i = 0, count = right.columns; i < count; ++i)
      values[i] = share * (given[i] - sums[i]);
  };
  return substitute(triangle, right.columns, divide, is_upper);
}

}  // namespace

Matrix substitute_backward(const MatrixView& square, int64_t columns, const RowSolver& solve) {
  return substitute(square, columns, solve, true);
}

Matrix solve_upper(const MatrixView& triangle, const Matrix& right) {
  return solve_triangle(triangle, right, true);
}

Matrix solve_lower(const MatrixView& triangle, const Matrix& right) {
  return solve_triangle(triangle, right, false);
}

std::vector<float> column_products(const Matrix& a, const Matrix& b) {
  std::vector<float> sums(a.columns);
  for (int64_t k = 0; k < a.rows; ++k) {
    const float* x = a.row(k);
    const float* y = b.row(k);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += x[i] * y[i];
  }
  return sums;
}

}  // namespace pare
