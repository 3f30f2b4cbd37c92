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

Matrix product(const MatrixView& a, const MatrixView& b, int threads) {
  Matrix result(a.rows, b.columns);
  constexpr int64_t kMultipliesPerThread = 1 << 22;
  const int64_t parts =
      std::clamp<int64_t>(a.rows * a.columns * b.columns / kMultipliesPerThread, 1, threads);
  parallel_for(parts, threads, [&](int64_t part, int) {
    const int64_t first = a.rows * part / parts;
    add_product(a.row_range(first, a.rows * (part + 1) / parts - first), b, result.row(first),
                result.columns);
  });
  return result;
}

}  // namespace pare
