#include "runtime/delegates/simd/matrix.h"

#include <bit>

#include "runtime/base/system.h"
#include "runtime/delegates/simd/dense_product.h"

namespace pare::simd {
namespace {

// Whether each column has a weight other than zero in one of the rows.
void find_used_columns(const Matrix& matrix, const Buffer& term, Range rows, Range columns,
                       std::vector<uint32_t>& used) {
  const uint32_t value_bits = matrix.is_8bit ? ~0U : ~0U >> 1;  // -0.0 is zero too
  used.assign(columns.size(), 0);
  for (int64_t row = rows.begin; row < std::min(rows.end, matrix.rows); ++row) {
    const Cell* cells = &term.as<Cell>()[row * matrix.columns + columns.begin];
    for (size_t i = 0; i < used.size(); ++i)
      used[i] |= std::bit_cast<uint32_t>(cells[i]) & value_bits;
  }
}

int64_t count_entries(const Matrix& matrix, int32_t block_rows) {
  std::vector<uint32_t> used;
  int64_t entries = 0;
  for (const Buffer& term : matrix.terms) {
    for (int32_t row = 0; row < matrix.rows; row += block_rows) {
      find_used_columns(matrix, term, {row, row + block_rows}, {0, matrix.columns}, used);
      entries += std::ssize(used) - std::ranges::count(used, 0U);
    }
  }
  return entries;
}

// In runs whose sums fit 16 bits, of which a vector holds twice as many.
int32_t sum_of(std::span<const int8_t> bytes) {
  constexpr size_t kRun = 256;
  int32_t total = 0;
  for (size_t first = 0; first < bytes.size(); first += kRun) {
    int16_t sum = 0;
    for (const int8_t byte : bytes.subspan(first, std::min(kRun, bytes.size() - first)))
      sum = static_cast<int16_t>(sum + byte);
    total += sum;
  }
  return total;
}

// The pixels past the last whole vector, if a narrower kernel does them sooner.
int32_t lone_pixels(const BlockKernels& kernels, int32_t lanes, int32_t pixels) {
  return pixels == 1 || (kernels.rows > 1 && kernels.and_quad[0] && pixels % lanes <= kQuad)
             ? pixels % lanes
             : 0;
}

// Single rows load an input for each product, so their tiles narrow if those then fit the cache.
int32_t tile_vectors(const BlockKernels& kernels, int32_t lanes, int32_t columns) {
  // With fewer, loading the weights would cost more than the cache saves.
  constexpr int32_t kFewest = 4;
  for (int32_t vectors = kernels.most_vectors; kernels.rows == 1 && vectors >= kFewest; --vectors) {
    if (slices_that_fit(columns, vectors * lanes) == 1) return vectors;
  }
  return kernels.most_vectors;
}

double cycles_per_entry(bool is_8bit, const Kernels& all, const BlockKernels& block,
                        int32_t pixels) {
  const int32_t lone = lone_pixels(block, all.lanes, pixels);
  constexpr double kIndexing = 0.6;
  const double vectors = divide_up(pixels - lone, all.lanes);
  // Two multiplications a cycle, unless each needs a load of its own.
  const double multiply = block.rows == 1 ? 0.8 : block.rows == 4 ? 2.2 : 4.1;
  const double widening = is_8bit && !all.has_dot_product ? 3 : 1;
  constexpr double kCachedBytesPerCycle = 40;
  return std::max(widening * (vectors * multiply + (lone > 0 ? 0.7 : 0)) + kIndexing,
                  block.rows * kBytesPerCell / kCachedBytesPerCycle);
}

}  // namespace

std::vector<int32_t> Matrix::row_sums() const {
  std::vector<int32_t> sums(is_8bit ? rows : 0);
  const size_t length = size_t{kBytesPerCell} * columns;
  for (const Buffer& term : terms) {
    for (size_t row = 0; row < sums.size(); ++row) {
      const std::span<const int8_t> weights = term.as<int8_t>().subspan(row * length, length);
      sums[row] += sum_of(weights);
    }
  }
  return sums;
}

BlockCounts BlockCounts::of(const Matrix& matrix, const Kernels& kernels) {
  BlockCounts counts{matrix.rows, matrix.columns, matrix.is_8bit};
  for (const BlockKernels& block : (matrix.is_8bit ? kernels.bytes : kernels.floats).blocks)
    counts.entries.push_back(count_entries(matrix, block.rows));
  return counts;
}

int32_t slices_that_fit(int32_t columns, int32_t pixels) {
  // Few CPUs have less. An eighth is left for the weights and results that pass through.
  constexpr size_t kSmallestCache = 32 << 10;
  static const size_t kSliceBytes = std::max(first_cache_bytes(), kSmallestCache) / 8 * 7;
  return static_cast<int32_t>(divide_up(size_t{kBytesPerCell} * pixels * columns, kSliceBytes));
}

BlockChoice BlockChoice::of(const BlockCounts& counts, const Kernels& kernels, int32_t pixels) {
  const std::vector<BlockKernels>& blocks =
      (counts.is_8bit ? kernels.bytes : kernels.floats).blocks;
  const auto share_kept = [&](size_t i) {
    return static_cast<double>(counts.entries[i]) / divide_up(counts.rows, blocks[i].rows) /
           counts.columns;
  };
  BlockChoice best{nullptr, 0, std::numeric_limits<double>::infinity()};
  for (size_t i = 0; i < blocks.size(); ++i) {
    const double cycles = static_cast<double>(counts.entries[i]) *
                          cycles_per_entry(counts.is_8bit, kernels, blocks[i], pixels);
    if (cycles < best.cycles) best = {&blocks[i], counts.entries[i], cycles, 1, share_kept(i)};
  }
  best.zeros = std::max(1 - share_kept(0), 0.0);
  // Where a vector is a whole line, the second cache keeps up with the blocks.
  if (!counts.is_8bit && best.kernels->rows > 1 && kernels.lanes < kCellsPerLine && pixels > 1) {
    best.slices = slices_that_fit(
        counts.columns,
        std::min(round_up(pixels, kernels.lanes), best.kernels->most_vectors * kernels.lanes));
  }
  return best;
}

PackedMatrix::PackedMatrix(const Matrix& matrix, const BlockChoice& choice, int32_t lanes,
                           std::shared_ptr<Memory> memory)
    : kernels_(*choice.kernels),
      memory_(std::move(memory)),
      lanes_(lanes),
      tile_vectors_(tile_vectors(kernels_, lanes, matrix.columns)),
      rows_(matrix.rows),
      rows_per_plane_(matrix.is_8bit ? kBytesPerCell : 1),
      slices_(choice.slices),
      weights_(memory_->allocate<Cell>(choice.entries * kernels_.rows)),
      row_sums_(matrix.row_sums()) {
  constexpr size_t kChunkBytes = 400 << 10;
  std::vector<uint16_t> indices(choice.entries);
  for (int64_t slice = 0; slice < slices_; ++slice) {
    pack_slice(matrix,
               {static_cast<int32_t>(slice * matrix.columns / slices_),
                static_cast<int32_t>((slice + 1) * matrix.columns / slices_)},
               indices);
  }
  columns_ = SparseColumns(std::move(indices));
  const auto chunks = static_cast<int32_t>(1 + weights_.size_bytes() / kChunkBytes);
  chunk_rows_ = round_up(divide_up(rows_, chunks), kRowStep);
}

void PackedMatrix::pack_slice(const Matrix& matrix, Range columns, std::vector<uint16_t>& indices) {
  const int32_t height = kernels_.rows;
  std::vector<uint32_t> used;
  for (int32_t top = 0; top < round_up(rows_, kRowStep); top += height) {
    size_t entry = starts_.back();
    for (const Buffer& term : matrix.terms) {
      find_used_columns(matrix, term, {top, top + height}, columns, used);
      for (int32_t column = columns.begin; column < columns.end; ++column) {
        if (used[column - columns.begin] == 0) continue;
        indices[entry] = static_cast<uint16_t>(column);
        for (int64_t row = top; row < std::min(top + height, rows_); ++row)
          weights_[entry * height + row - top] = term.as<Cell>()[row * matrix.columns + column];
        ++entry;
      }
    }
    starts_.push_back(static_cast<uint32_t>(entry));
  }
}

void PackedMatrix::multiply(const Tile& whole, Range rows, int32_t pixels) const {
  const int32_t lone = lone_pixels(kernels_, lanes_, pixels);
  if (pixels == 1) return multiply_tile(whole, kernels_.one_pixel, rows, 0, 1);
  for (int32_t row = rows.begin; row < rows.end; row += chunk_rows_) {
    const Range chunk{row, std::min(row + chunk_rows_, rows.end)};
    if (pixels == lone) multiply_tile(whole, kernels_.and_quad[0], chunk, 0, lone);
    for_each_tile(pixels - lone, lanes_, tile_vectors_, [&](int32_t pixel, int32_t count) {
      if (pixel + count + lone == pixels) count += lone;
      const int32_t full_vectors = (count - 1) / lanes_;
      const int32_t last_pixels = count - full_vectors * lanes_;
      const TileKernel narrower = last_pixels <= kQuad ? kernels_.and_quad[full_vectors] : nullptr;
      multiply_tile(whole, narrower ? narrower : kernels_.vectors[full_vectors], chunk, pixel,
                    last_pixels);
    });
  }
}

void PackedMatrix::multiply_tile(const Tile& whole, TileKernel kernel, Range rows, int32_t pixel,
                                 int32_t last_pixels) const {
  Tile tile = part_of(whole, rows, pixel, rows_per_plane_);
  tile.weights = weights_.data();
  tile.last_pixels = last_pixels;
  tile.starts = &starts_[rows.begin / kernels_.rows];
  tile.entry_columns = columns_.indices();
  tile.finish = {};
  for (int32_t slice = 1; slice < slices_; ++slice) {
    kernel(tile);
    tile.starts += (starts_.size() - 1) / slices_;
    tile.bias = nullptr;
    tile.addend = tile.output;
  }
  tile.finish = whole.finish;
  kernel(tile);
}

}  // namespace pare::simd
