#include "training/matrix.h"

#include <algorithm>

#include "runtime/interpreter/thread_pool.h"
#include "training/kernels.h"

namespace pare {

Matrix Matrix::copy_of(const MatrixView& view) {
  Matrix result(view.rows, view.columns);
  for (int64_t i = 0; i < view.rows; ++i) {
    for (int64_t j = 0; j < view.columns; ++j)
      result.row(i)[j] = view.data[i * view.row_step + j * view.column_step];
  }
  return result;
}

Matrix product(const MatrixView& a, const MatrixView& b, const ThreadPool& pool) {
  Matrix result(a.rows, b.columns);
  const int64_t parts = pool.threads();
  pool.for_each(parts, [&](int64_t part) {
    const int64_t first = a.rows * part / parts;
    add_product(a.row_range(first, a.rows * (part + 1) / parts - first), b, result.row(first),
                result.columns);
  });
  return result;
}

}  // namespace pare
