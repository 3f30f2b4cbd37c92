#pragma once

#include "runtime/delegates/simd/program.h"

namespace pare::simd {

// Cuts pixels into as few tiles as can be, of nearly equal numbers of vectors, and calls
// visit(first pixel, pixels) for each.
template <typename Visit>
void for_each_tile(int32_t pixels, int32_t lanes, int32_t most_vectors, const Visit& visit) {
  const int32_t vectors = divide_up(pixels, lanes);
  const int32_t tiles = divide_up(vectors, most_vectors);
  for (int32_t tile = 0, done = 0; tile < tiles; ++tile) {
    const int32_t count = divide_up(vectors - done, tiles - tile);
    visit(done * lanes, std::min(count * lanes, pixels - done * lanes));
    done += count;
  }
}

// Some rows of a larger tile, from a pixel on. Packed matrices have no `row_step`.
Tile part_of(const Tile& whole, Range rows, int32_t pixel, int32_t rows_per_plane);

// A dense matrix times any number of pixels. A tile's inputs stay in the cache, and the weights
// stream past them.
class DenseProduct {
 public:
  // `columns` counts the cells of one row.
  DenseProduct(const DenseKernels& kernels, int32_t columns)
      : kernels_(kernels), columns_(columns) {}

  int64_t scratch_cells() const {
    return int64_t{kernels_.lanes / 2} * round_up(columns_, kCellsPerLine);
  }
  // The whole vectors of pixels that take as long.
  double vectors_for(int32_t pixels) const;
  void multiply(const Tile& whole, int32_t pixels, Cell* scratch) const;

 private:
  double vectors_per_lone_pixel() const;
  // The pixels past the last whole vector, if it is sooner to take them one by one.
  int32_t lone_pixels(int32_t pixels) const;
  void multiply_blocks(const Tile& whole, Range rows, int32_t pixels) const;
  void multiply_tiles(const Tile& whole, Range rows, int32_t pixels) const;

  const DenseKernels& kernels_;
  int32_t columns_;
};

}  // namespace pare::simd
