#include "runtime/delegates/simd/matrix.h"

#include <bit>

namespace pare::simd {
namespace {

// Whether each column has a weight other than zero in one of the rows.
void find_used_columns(const DenseMatrix& matrix, const Buffer& term, Range rows, Range columns,
                       std::vector<uint32_t>& used) {
  const uint32_t value_bits = matrix.is_8bit ? ~0U : ~0U >> 1;  // -0.0 is zero too
  used.assign(columns.size(), 0);
  for (int64_t row = rows.begin; row < std::min(rows.end, matrix.rows); ++row) {
    const Cell* cells = &term.as<Cell>()[row * matrix.columns + columns.begin];
    for (size_t i = 0; i < used.size(); ++i)
      used[i] |= std::bit_cast<uint32_t>(cells[i]) & value_bits;
  }
}

int64_t count_entries(const DenseMatrix& matrix, int32_t block_rows) {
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

// The pixels past the last whole vector, if a narrower kernel does them sooner.
int32_t lone_pixels(const BlockKernels& kernels, int32_t lanes, int32_t pixels) {
  return pixels == 1 || (kernels.quad && pixels % lanes <= kQuad) ? pixels % lanes : 0;
}

double cycles_per_entry(const DenseMatrix& matrix, const Kernels& all, const BlockKernels& block,
                        int32_t pixels) {
  const int32_t lone = lone_pixels(block, all.lanes, pixels);
  const double indexing = pixels == 1 && block.rows == 8 ? 0.1 : 0.6;
  const double vectors = divide_up(pixels - lone, all.lanes);
  // Two multiplications a cycle, unless each needs a load of its own.
  const double multiply = block.rows == 1 ? 0.8 : block.rows == 4 ? 2.2 : 4.1;
  const double widening = matrix.is_8bit && !all.has_dot_product ? 3 : 1;
  constexpr double kCachedBytesPerCycle = 40;
  return std::max(widening * (vectors * multiply + (lone > 0 ? 0.7 : 0)) + indexing,
                  block.rows * kBytesPerCell / kCachedBytesPerCycle);
}

}  // namespace

BlockChoice BlockChoice::of(const DenseMatrix& matrix, const Kernels& kernels, int32_t pixels) {
  const std::vector<BlockKernels>& blocks =
      (matrix.is_8bit ? kernels.bytes : kernels.floats).blocks;
  const char* width = matrix.is_8bit ? "4" : "1";
  BlockChoice best{nullptr, 0, std::numeric_limits<double>::infinity()};
  double zeros = 0;
  for (const BlockKernels& block : blocks) {
    const int64_t count = count_entries(matrix, block.rows);
    const auto entries = static_cast<double>(count);
    const double kept = entries / divide_up(matrix.rows, block.rows) / matrix.columns;
    if (block.rows == 1) zeros = std::max(1 - kept, 0.0);
    const double cycles = entries * cycles_per_entry(matrix, kernels, block, pixels);
    if (cycles >= best.cycles) continue;
    best = {&block, count, cycles, fmt::format("sparse {}x{}", block.rows, width)};
    constexpr double kNearlyAll = 0.8;
    if (kept < kNearlyAll) continue;
    best.name = "dense";
    best.why_dense = fmt::format("{:.0f}% of its {} are zero, too few to gain from", 100 * zeros,
                                 matrix.is_8bit ? "1x4 blocks" : "weights");
  }
  best.cycles += 1.5 * matrix.rows * divide_up(pixels, kernels.lanes);
  return best;
}

PackedMatrix::PackedMatrix(DenseMatrix matrix, const BlockChoice& choice, int32_t lanes,
                           int32_t pixels, Memory& memory)
    : kernels_(*choice.kernels),
      lanes_(lanes),
      rows_(matrix.rows),
      rows_per_plane_(matrix.is_8bit ? kBytesPerCell : 1),
      is_full_(matrix.terms.size() == 1 &&
               choice.entries == int64_t{divide_up(rows_, kernels_.rows)} * matrix.columns),
      columns_(memory.allocate<uint16_t>(choice.entries)),
      weights_(memory.allocate<Cell>(choice.entries * kernels_.rows)),
      bias_(std::move(matrix.bias)),
      scales_(std::move(matrix.scales)) {
  constexpr int64_t kSliceBytes = 40 << 10;
  constexpr size_t kChunkBytes = 400 << 10;
  // Taller blocks use each input several times, and the second cache keeps up with them.
  if (!matrix.is_8bit && kernels_.rows == 1 && pixels > 1) {
    const int64_t tile_cells = std::min(round_up(pixels, lanes), kernels_.most_vectors * lanes);
    slices_ =
        static_cast<int32_t>(divide_up(tile_cells * kBytesPerCell * matrix.columns, kSliceBytes));
  }
  for (int64_t slice = 0; slice < slices_; ++slice) {
    pack_slice(matrix, {static_cast<int32_t>(slice * matrix.columns / slices_),
                        static_cast<int32_t>((slice + 1) * matrix.columns / slices_)});
  }
  const int32_t padded_rows = round_up(rows_, kRowStep);
  bias_.resize(padded_rows);
  scales_.resize(padded_rows);
  const size_t chunks = 1 + weights_.size_bytes() / kChunkBytes;
  chunk_rows_ = round_up(divide_up(padded_rows, static_cast<int32_t>(chunks)), kRowStep);
}

void PackedMatrix::pack_slice(const DenseMatrix& matrix, Range columns) {
  const int32_t height = kernels_.rows;
  std::vector<uint32_t> used;
  for (int32_t top = 0; top < round_up(rows_, kRowStep); top += height) {
    size_t entry = starts_.back();
    for (const Buffer& term : matrix.terms) {
      find_used_columns(matrix, term, {top, top + height}, columns, used);
      for (int32_t column = columns.begin; column < columns.end; ++column) {
        if (used[column - columns.begin] == 0) continue;
        columns_[entry] = static_cast<uint16_t>(column);
        for (int64_t row = top; row < std::min(top + height, rows_); ++row)
          weights_[entry * height + row - top] = term.as<Cell>()[row * matrix.columns + column];
        ++entry;
      }
    }
    starts_.push_back(static_cast<uint32_t>(entry));
  }
}

void PackedMatrix::multiply(const Job& job) const {
  const int32_t pixels = job.part.rows.size() * job.output.width;
  const int32_t lone = lone_pixels(kernels_, lanes_, pixels);
  const int32_t vectors = divide_up(pixels - lone, lanes_);
  const int32_t tiles = divide_up(vectors, kernels_.most_vectors);
  const int32_t end = job.part.planes.end * rows_per_plane_;
  for (int32_t row = job.part.planes.begin * rows_per_plane_; row < end; row += chunk_rows_) {
    const Range rows{row, std::min(row + chunk_rows_, end)};
    for (int32_t tile = 0, done = 0; tile < tiles; ++tile) {
      const int32_t count = divide_up(vectors - done, tiles - tile);
      multiply_tile(job, kernels_.vectors[count - 1], rows, done * lanes_,
                    std::min(lanes_, pixels - (done + count - 1) * lanes_));
      done += count;
    }
    if (lone > 0)
      multiply_tile(job, pixels == 1 ? kernels_.one_pixel : kernels_.quad, rows, pixels - lone,
                    lone);
  }
}

void PackedMatrix::multiply_tile(const Job& job, TileKernel kernel, Range rows, int32_t pixel,
                                 int32_t last_pixels) const {
  const auto from = [&](const View& view, int32_t plane) {
    return View{view.at(plane, job.part.rows.begin) + pixel, view.stride};
  };
  const size_t blocks_per_slice = (starts_.size() - 1) / slices_;
  Tile tile{.starts = &starts_[rows.begin / kernels_.rows],
            .columns = columns_.data(),
            .weights = weights_.data(),
            .bias = &bias_[rows.begin],
            .scales = &scales_[rows.begin],
            .rows = rows.size(),
            .last_pixels = last_pixels,
            .is_full = is_full_,
            .input = from(job.inputs[0], 0),
            .addend = job.inputs.size() > 1 ? from(job.inputs[1], rows.begin) : View(),
            .output = from(job.output, rows.begin / rows_per_plane_)};
  for (int32_t slice = 1; slice < slices_; ++slice) {
    kernel(tile);
    tile.starts += blocks_per_slice;
    tile.bias = nullptr;
    tile.addend = tile.output;
  }
  tile.finish = job.finish;
  kernel(tile);
}

}  // namespace pare::simd
