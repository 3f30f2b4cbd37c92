#pragma once

#include "runtime/delegates/simd/matrix.h"

namespace pare::simd {

// The weights that are not zero of a float matrix whose zeros form no blocks. Its product waits for
// the loads of its inputs, one for each weight. So each row is paired with a nearby one that has
// many of the same columns, and those are loaded once for both.
class PairedMatrix {
 public:
  // `entries` counts the weights that are not zero.
  PairedMatrix(const Matrix& matrix, const Kernels& kernels, int64_t entries, int32_t slices,
               std::shared_ptr<Memory> memory);

  // A row's partner is in its group of this many, and jobs start where groups do.
  static int32_t group_rows_for(int32_t rows);

  // Into how many parts the columns go, so that a tile's inputs stay in the first cache.
  static int32_t slices_for(const Kernels& kernels, int32_t rows, int32_t columns, int64_t entries,
                            int32_t pixels);

  const SparseColumns& columns() const { return columns_; }
  int64_t bytes() const { return static_cast<int64_t>(starts_.back().weight * sizeof(Cell)); }
  // `whole` describes all rows of the product, and lacks only the matrix.
  void multiply(const Tile& whole, Range rows, int32_t pixels) const;

 private:
  // Where a group of rows begins, in one slice.
  struct Start {
    size_t pair = 0;
    size_t column = 0;
    size_t weight = 0;
  };
  void multiply_tile(const Tile& whole, Range groups, int32_t pixel, int32_t pixels) const;

  const Kernels& kernels_;
  std::shared_ptr<Memory> memory_;
  int32_t group_rows_;
  int32_t groups_;
  int32_t slices_;
  // In groups.
  int32_t chunk_ = 0;
  // By slice and then by group, with the end after them.
  std::vector<Start> starts_;
  std::span<RowPair> pairs_;
  SparseColumns columns_;
  std::span<Cell> weights_;
};

}  // namespace pare::simd
