#pragma once

#include "runtime/delegates/simd/program.h"
#include "runtime/delegates/simd/sparse_columns.h"

namespace pare::simd {

// A layer's weights as cells, with a row per output channel and a column per input plane.
struct Matrix {
  int32_t rows;
  int32_t columns;
  bool is_8bit;
  // The matrix is the sum of these. Only uint8 weights, which span nine bits, need more than one.
  std::vector<Buffer> terms;

  // Of each row's 8-bit weights. Empty for floats.
  std::vector<int32_t> row_sums() const;
};

// For each height of block that there are kernels for, how many blocks are not all zero.
struct BlockCounts {
  int32_t rows;
  int32_t columns;
  bool is_8bit;
  std::vector<int64_t> entries;

  static BlockCounts of(const Matrix& matrix, const Kernels& kernels);
};

// Into how many slices the columns go, so that `pixels` of each stay in the first cache.
int32_t slices_that_fit(int32_t columns, int32_t pixels);

// The block height that multiplies a matrix soonest.
struct BlockChoice {
  const BlockKernels* kernels;
  int64_t entries;
  double cycles;
  // Columns go in slices, so that a tile's inputs stay in the first cache.
  int32_t slices = 1;
  // The share of the blocks that are kept, and of the single cells that are zero.
  double kept = 1;
  double zeros = 0;

  static BlockChoice of(const BlockCounts& counts, const Kernels& kernels, int32_t pixels);
};

// The blocks of a matrix that are not all zero.
class PackedMatrix {
 public:
  static constexpr int32_t kMostColumns = UINT16_MAX;
  // Jobs start at multiples of this many rows.
  static constexpr int32_t kRowStep = 8;

  PackedMatrix(const Matrix& matrix, const BlockChoice& choice, int32_t lanes,
               std::shared_ptr<Memory> memory);

  const std::vector<int32_t>& row_sums() const { return row_sums_; }
  const SparseColumns& columns() const { return columns_; }
  int64_t bytes() const { return static_cast<int64_t>(weights_.size_bytes()); }
  // `whole` describes all rows of the product, and lacks only the matrix.
  void multiply(const Tile& whole, Range rows, int32_t pixels) const;

 private:
  void pack_slice(const Matrix& matrix, Range columns, std::vector<uint16_t>& indices);
  void multiply_tile(const Tile& whole, TileKernel kernel, Range rows, int32_t pixel,
                     int32_t last_pixels) const;

  const BlockKernels& kernels_;
  std::shared_ptr<Memory> memory_;
  int32_t lanes_;
  int32_t tile_vectors_;
  int32_t rows_;
  int32_t rows_per_plane_;
  int32_t slices_;
  // Rows go in chunks, so that their weights stay in the second cache from tile to tile.
  int32_t chunk_rows_;
  std::vector<uint32_t> starts_ = {0};
  SparseColumns columns_;
  std::span<Cell> weights_;
  std::vector<int32_t> row_sums_;
};

}  // namespace pare::simd
