#pragma once

#include "runtime/delegates/simd/program.h"

namespace pare::simd {

// A layer's weights as cells, with a row per output channel and a column per input plane.
struct DenseMatrix {
  int32_t rows;
  int32_t columns;
  bool is_8bit;
  // The matrix is the sum of these. Only uint8 weights, which span nine bits, need more than one.
  std::vector<Buffer> terms;
  std::vector<Cell> bias;
  std::vector<float> scales;
};

// The block height that multiplies a matrix soonest, found from where its zeros are.
struct BlockChoice {
  const BlockKernels* kernels;
  int64_t entries;
  double cycles;
  // Such as "sparse 4x1" or "dense".
  std::string name;
  std::string why_dense;

  static BlockChoice of(const DenseMatrix& matrix, const Kernels& kernels, int32_t pixels);
};

// The blocks of a matrix that are not all zero.
class PackedMatrix {
 public:
  static constexpr int32_t kMostColumns = UINT16_MAX;
  // Jobs start at multiples of this many rows.
  static constexpr int32_t kRowStep = 8;

  // `pixels` is the size of a plane.
  PackedMatrix(DenseMatrix matrix, const BlockChoice& choice, int32_t lanes, int32_t pixels,
               Memory& memory);

  // A second input is added to the product.
  void multiply(const Job& job) const;

 private:
  void pack_slice(const DenseMatrix& matrix, Range columns);
  void multiply_tile(const Job& job, TileKernel kernel, Range rows, int32_t pixel,
                     int32_t last_pixels) const;

  const BlockKernels& kernels_;
  int32_t lanes_;
  int32_t rows_;
  int32_t rows_per_plane_;

  bool is_full_;
  // Columns go in slices, so that a tile's inputs stay in the first cache.
  int32_t slices_ = 1;
  // Rows go in chunks, so that their weights stay in the second cache from tile to tile.
  int32_t chunk_rows_;
  std::vector<uint32_t> starts_ = {0};
  std::span<uint16_t> columns_;
  std::span<Cell> weights_;
  std::vector<Cell> bias_;
  std::vector<float> scales_;
};

}  // namespace pare::simd
