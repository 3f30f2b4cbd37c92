#include "runtime/delegates/simd/dense_product.h"

namespace pare::simd {
namespace {

// A lone pixel loads each weight for one product, so it costs as much as this many lanes of a
// vector of pixels.
constexpr double kLanesPerLonePixel = 3;
// Each row's sum is then gathered from the lanes, which costs about as much as this many vectors.
constexpr int32_t kVectorsToGather = 3;
// Lone pixels go over the weights again, so those are taken in chunks that the second cache holds.
constexpr int64_t kChunkBytes = 200 << 10;

// A tile of up to this many rows uses its inputs up faster than the second cache gives them. So
// its product is cut into blocks, as by Goto and van de Geijn.
constexpr int32_t kMostHungryRows = 4;
// A tile's inputs take two lines for each column, so those of a block fill half of a 32 KiB cache.
constexpr int32_t kBlockColumns = 128;
// A block's weights, 96 KiB, then stay in any second cache while all tiles go over them.
constexpr int32_t kBlockRows = 192;
// Each block loads and stores its results, which fewer columns do not pay for.
constexpr int32_t kFewestBlockColumns = 64;

}  // namespace

Tile part_of(const Tile& whole, Range rows, int32_t pixel, int32_t rows_per_plane) {
  const auto skip = [](auto*& cells, ptrdiff_t count) {
    if (cells) cells += count;
  };
  Tile tile = whole;
  tile.rows = rows.size();
  skip(tile.weights, rows.begin * whole.row_step);
  skip(tile.bias, rows.begin);
  skip(tile.scales, rows.begin);
  skip(tile.weight_sums, rows.begin);
  tile.grids = whole.grids.from(pixel);
  tile.input.data += pixel;
  skip(tile.addend.data, rows.begin * whole.addend.stride + pixel);
  tile.output.data += rows.begin / rows_per_plane * whole.output.stride + pixel;
  return tile;
}

double DenseProduct::vectors_per_lone_pixel() const {
  return kLanesPerLonePixel / kernels_.lanes * (columns_ + kVectorsToGather * kernels_.lanes) /
         columns_;
}

int32_t DenseProduct::lone_pixels(int32_t pixels) const {
  const int32_t rest = pixels % kernels_.lanes;
  return columns_ >= kernels_.lanes && rest * vectors_per_lone_pixel() < 1 ? rest : 0;
}

double DenseProduct::vectors_for(int32_t pixels) const {
  const int32_t lone = lone_pixels(pixels);
  return divide_up(pixels - lone, kernels_.lanes) + lone * vectors_per_lone_pixel();
}

void DenseProduct::multiply(const Tile& whole, int32_t pixels, Cell* scratch) const {
  const int32_t lone = lone_pixels(pixels);
  if (lone == 0) return multiply_blocks(whole, {0, whole.rows}, pixels);
  const ptrdiff_t gathered_step = round_up(columns_, kCellsPerLine);
  for (int32_t i = 0; i < lone; ++i) {
    Cell* gathered = scratch + i * gathered_step;
    for (int32_t tap = 0; tap < whole.taps; ++tap, gathered += whole.planes) {
      const Cell* cells = whole.input.data + tap * whole.tap_step + pixels - lone + i;
      for (int32_t plane = 0; plane < whole.planes; ++plane)
        gathered[plane] = cells[plane * whole.input.stride];
    }
  }
  const int64_t row_bytes = int64_t{kBytesPerCell} * columns_;
  const auto chunk =
      static_cast<int32_t>(round_up(divide_up(kChunkBytes, row_bytes), kCellsPerLine));
  for (int32_t row = 0; row < whole.rows; row += chunk) {
    const Range rows{row, std::min(row + chunk, whole.rows)};
    multiply_blocks(whole, rows, pixels - lone);
    for (int32_t i = 0; i < lone; ++i) {
      Tile tile = part_of(whole, rows, pixels - lone + i, kernels_.rows_per_plane);
      tile.input = {scratch + i * gathered_step, 1};
      tile.planes = columns_;
      kernels_.one_pixel(tile);
    }
  }
}

void DenseProduct::multiply_blocks(const Tile& whole, Range rows, int32_t pixels) const {
  const bool is_float = whole.scales == nullptr;  // only then can a block add to the results so far
  if (!is_float || kernels_.rows > kMostHungryRows || whole.planes < kFewestBlockColumns)
    return multiply_tiles(whole, rows, pixels);
  const int32_t blocks_per_tap = divide_up(whole.planes, kBlockColumns);
  const int32_t step = round_up(divide_up(whole.planes, blocks_per_tap), kCellsPerLine);
  for (int32_t tap = 0; tap < whole.taps; ++tap) {
    for (int32_t plane = 0; plane < whole.planes; plane += step) {
      Tile block = whole;
      block.weights += (tap * whole.planes + plane) * whole.column_step;
      block.input.data += tap * whole.tap_step + plane * whole.input.stride;
      block.planes = std::min(step, whole.planes - plane);
      block.taps = 1;
      if (tap > 0 || plane > 0) {
        block.bias = nullptr;
        block.addend = whole.output;
      }
      if (tap + 1 < whole.taps || plane + step < whole.planes) block.finish = {};
      for (int32_t row = rows.begin; row < rows.end; row += kBlockRows)
        multiply_tiles(block, {row, std::min(row + kBlockRows, rows.end)}, pixels);
    }
  }
}

void DenseProduct::multiply_tiles(const Tile& whole, Range rows, int32_t pixels) const {
  for_each_tile(pixels, kernels_.lanes, kernels_.most_vectors, [&](int32_t pixel, int32_t count) {
    Tile tile = part_of(whole, rows, pixel, kernels_.rows_per_plane);
    const int32_t full_vectors = (count - 1) / kernels_.lanes;
    tile.last_pixels = count - full_vectors * kernels_.lanes;
    kernels_.vectors[full_vectors](tile);
  });
}

}  // namespace pare::simd
