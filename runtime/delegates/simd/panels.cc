#include "runtime/delegates/simd/panels.h"

#include "runtime/delegates/simd/dense_product.h"

namespace pare::simd {

Panels::Panels(const Matrix& matrix, const Kernels& all, const DenseKernels& kernels,
               std::shared_ptr<Memory> memory)
    : kernels_(kernels),
      memory_(std::move(memory)),
      columns_(matrix.columns),
      weights_(
          memory_->allocate<Cell>(round_up<size_t>(matrix.rows, kernels.panel_rows()) * columns_)),
      row_sums_(matrix.row_sums()) {
  const int32_t height = kernels.panel_rows();
  // A panel is its rows as planes, with a pixel for each row and a channel for each column.
  for (int64_t top = 0; top < matrix.rows; top += height) {
    all.to_planes({.channels = columns_}, matrix.terms[0].data() + top * columns_ * kBytesPerCell,
                  {.data = &weights_[top * columns_], .stride = height, .width = 1},
                  {0, std::min(height, static_cast<int32_t>(matrix.rows - top))});
  }
}

void Panels::multiply(const Tile& whole, Range rows) const {
  // Within a run of about this many weights, the order is always forward, as prefetchers expect.
  constexpr int32_t kCellsPerRun = 16 << 10;
  const int32_t height = round_up(divide_up(kCellsPerRun, columns_), kernels_.panel_rows());
  const int32_t count = divide_up(rows.size(), height);
  const bool goes_back = goes_back_->load(std::memory_order_relaxed);
  for (int32_t i = 0; i < count; ++i) {
    const int32_t top = rows.begin + (goes_back ? count - 1 - i : i) * height;
    Tile tile = part_of(whole, {top, std::min(top + height, rows.end)}, 0, kernels_.rows_per_plane);
    tile.weights = &weights_[ptrdiff_t{top} * columns_];
    tile.planes = columns_;
    kernels_.panels(tile);
  }
  if (rows.begin == 0) goes_back_->store(!goes_back, std::memory_order_relaxed);
}

}  // namespace pare::simd
