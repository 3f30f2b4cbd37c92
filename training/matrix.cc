#include "training/matrix.h"

#include <algorithm>

#include "training/data/parallel.h"
#include "training/kernels.h"

namespace pare {

Matrix Matrix::copy_of(const MatrixView& view) {
  Matrix result(view.rows, view.columns);
  // In strips, so that transposing reads whole cache lines.
  const int64_t strip = view.column_step == 1 ? view.columns : 8;
  for (int64_t first = 0; first < view.columns; first += strip) {
    const int64_t end = std::min(first + strip, view.columns);
    for (int64_t i = 0; i < view.rows; ++i) {
      for (int64_t j = first; j < end; ++j)
        result.row(i)[j] = view.data[i * view.row_step + j * view.column_step];
    }
  }
  return result;
}

void Matrix::set_first_columns(const Matrix& part) {
  for (int64_t i = 0; i < rows; ++i) std::copy_n(part.row(i), part.columns, row(i));
}

Matrix operator+(Matrix a, const Matrix& b) {
  std::ranges::transform(a.values, b.values, a.values.begin(), std::plus<>());
  return a;
}

Matrix operator-(Matrix a, const Matrix& b) {
  std::ranges::transform(a.values, b.values, a.values.begin(), std::minus<>());
  return a;
}

Matrix product(const MatrixView& a, const MatrixView& b, int threads) {
  Matrix result(a.rows, b.columns);
  add_product(a, b, result.row(0), result.columns, threads);
  return result;
}

void add_product(const MatrixView& a, const MatrixView& b, float* c, int64_t c_step, int threads) {
  constexpr int64_t kMultipliesPerThread = 1 << 22;
  const int64_t parts =
      std::clamp<int64_t>(a.rows * a.columns * b.columns / kMultipliesPerThread, 1, threads);
  parallel_for(parts, threads, [&](int64_t part, int) {
    const int64_t first = a.rows * part / parts;
    add_product(a.row_range(first, a.rows * (part + 1) / parts - first), b, c + first * c_step,
                c_step);
  });
}

std::vector<Band> even_bands(int64_t size, int64_t widest) {
  const int64_t count = (size + widest - 1) / widest;
  std::vector<Band> bands;
  for (int64_t i = 0; i < count; ++i)
    bands.push_back({size * i / count, size * (i + 1) / count - size * i / count});
  return bands;
}

}  // namespace pare
