#include "runtime/delegates/simd/panels.h"

#include "runtime/delegates/simd/dense_product.h"

namespace pare::simd {

Panels::Panels(const Matrix& matrix, const DenseKernels& kernels, std::shared_ptr<Memory> memory)
    : kernels_(kernels),
      memory_(std::move(memory)),
      columns_(matrix.columns),
      weights_(
          memory_->allocate<Cell>(round_up<size_t>(matrix.rows, kernels.panel_rows()) * columns_)),
      row_sums_(matrix.row_sums()) {
  const ptrdiff_t height = kernels.panel_rows();
  for (ptrdiff_t top = 0; top < matrix.rows; top += height) {
    const Cell* source = matrix.terms[0].as<Cell>().data() + top * columns_;
    Cell* panel = &weights_[top * columns_];
    const ptrdiff_t rows = std::min(height, matrix.rows - top);
    for (ptrdiff_t column = 0; column < columns_; ++column) {
      for (ptrdiff_t row = 0; row < rows; ++row)
        panel[column * height + row] = source[row * columns_ + column];
    }
  }
}

void Panels::multiply(const Tile& whole, Range rows) const {
  const int32_t height = kernels_.panel_rows();
  const int32_t count = divide_up(rows.size(), height);
  const bool goes_back = goes_back_->load(std::memory_order_relaxed);
  for (int32_t i = 0; i < count; ++i) {
    const int32_t top = rows.begin + (goes_back ? count - 1 - i : i) * height;
    Tile tile = part_of(whole, {top, std::min(top + height, rows.end)}, 0, kernels_.rows_per_plane);
    tile.weights = &weights_[ptrdiff_t{top} * columns_];
    tile.planes = columns_;
    kernels_.panel(tile);
  }
  if (rows.begin == 0) goes_back_->store(!goes_back, std::memory_order_relaxed);
}

}  // namespace pare::simd
