#pragma once

#include <cstdint>
#include <vector>

namespace pare {

// Floats that someone else owns, with any distance between rows and between columns.
struct MatrixView {
  const float* data;
  int64_t rows;
  int64_t columns;
  int64_t row_step;
  int64_t column_step;

  static MatrixView of(const float* data, int64_t rows, int64_t columns) {
    return {data, rows, columns, columns, 1};
  }
  MatrixView transposed() const { return {data, columns, rows, column_step, row_step}; }
  MatrixView row_range(int64_t first, int64_t count) const {
    return {data + first * row_step, count, columns, row_step, column_step};
  }
  MatrixView column_range(int64_t first, int64_t count) const {
    return transposed().row_range(first, count).transposed();
  }
};

// Row-major floats, zero at first.
struct Matrix {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<float> values;

  Matrix() = default;
  Matrix(int64_t row_count, int64_t column_count)
      : rows(row_count), columns(column_count), values(rows * columns) {}
  static Matrix copy_of(const MatrixView& view);

  float* row(int64_t index) { return values.data() + index * columns; }
  const float* row(int64_t index) const { return values.data() + index * columns; }
  MatrixView view() const { return MatrixView::of(values.data(), rows, columns); }
  Matrix transposed() const { return copy_of(view().transposed()); }
  // From a matrix that has as many rows, and no more columns.
  void set_first_columns(const Matrix& part);
};

// For matrices of one shape.
Matrix operator+(Matrix a, const Matrix& b);
Matrix operator-(Matrix a, const Matrix& b);

// a * b, with its rows shared among the threads.
Matrix product(const MatrixView& a, const MatrixView& b, int threads);
// Adds that to c, whose rows are `c_step` apart.
void add_product(const MatrixView& a, const MatrixView& b, float* c, int64_t c_step, int threads);

// Some consecutive rows or columns.
struct Band {
  int64_t first;
  int64_t size;
};

// Cuts `size` into the fewest even bands of at most `widest`.
std::vector<Band> even_bands(int64_t size, int64_t widest);

}  // namespace pare
