#include "graph/tflite/sparse_layout.h"

#include <algorithm>
#include <numeric>

namespace pare {
namespace {

constexpr int32_t kLargestBlock = 64;

// Which blocks hold a needed value, for a tensor seen as [rows, middle, columns].
struct Occupancy {
  int64_t rows;
  int64_t middle;
  int64_t columns;
  std::vector<uint8_t> cells;

  static Occupancy of(const std::vector<uint8_t>& needed, const Shape& shape) {
    return {shape.front(), element_count(shape, 1, rank_of(shape) - 1), shape.back(), needed};
  }

  Occupancy merged(int64_t block_rows, int64_t block_columns) const {
    Occupancy result{rows / block_rows, middle, columns / block_columns, {}};
    const int64_t width = middle * result.columns;
    result.cells.resize(result.rows * width);
    const uint8_t* cell = cells.data();
    for (int64_t row = 0; row < rows; ++row) {
      uint8_t* target = &result.cells[row / block_rows * width];
      for (int64_t i = 0; i < width; ++i) {
        for (int64_t j = 0; j < block_columns; ++j) target[i] |= *cell++;
      }
    }
    return result;
  }
};

size_t width_for(int64_t largest) { return index_width({static_cast<int32_t>(largest)}); }

void consider(const Occupancy& grid, SparseLayout layout, size_t element_size, SparseLayout& best) {
  const int64_t blocks = std::ranges::count(grid.cells, 1);
  const size_t block_bytes = element_size * layout.block_rows * layout.block_columns;
  for (const bool first_axis : {false, true}) {
    const int64_t extent = first_axis ? grid.rows : grid.columns;
    const int64_t segments = std::ssize(grid.cells) / extent + 1;
    layout.compresses_first_axis = first_axis;
    layout.bytes = blocks * (block_bytes + width_for(extent - 1)) + segments * width_for(blocks);
    if (layout.bytes < best.bytes) best = layout;
  }
}

// The levels of `layout`, with `compressed` in its place among the dense ones.
Sparsity levels_of(const Shape& shape, const SparseLayout& layout, const SparseLevel& compressed) {
  const int rank = rank_of(shape);
  Shape blocks = shape;
  blocks.front() /= layout.block_rows;
  blocks.back() /= layout.block_columns;
  Sparsity result{.order = std::vector<int32_t>(rank)};
  std::iota(result.order.begin(), result.order.end(), 0);
  if (layout.compresses_first_axis)
    std::rotate(result.order.begin(), result.order.begin() + 1, result.order.end());
  for (const int32_t axis : result.order) result.levels.push_back({.dense_size = blocks[axis]});
  result.levels.back() = compressed;
  for (const auto& [axis, size] :
       {std::pair{0, layout.block_rows}, std::pair{rank - 1, layout.block_columns}}) {
    if (size == 1) continue;
    result.order.push_back(static_cast<int32_t>(result.order.size()));
    result.blocked_axes.push_back(axis);
    result.levels.push_back({.dense_size = size});
  }
  return result;
}

}  // namespace

SparseLayout smallest_layout(const std::vector<uint8_t>& needed, const Shape& shape,
                             size_t element_size) {
  SparseLayout best{.bytes = SIZE_MAX};
  Occupancy tall = Occupancy::of(needed, shape);
  for (int32_t rows = 1;; rows *= 2) {
    Occupancy grid = tall;
    for (int32_t columns = 1;; columns *= 2) {
      consider(grid, {rows, columns}, element_size, best);
      if (columns == kLargestBlock || grid.columns % 2 != 0) break;
      grid = grid.merged(1, 2);
    }
    if (rows == kLargestBlock || tall.rows % 2 != 0) return best;
    tall = tall.merged(2, 1);
  }
}

Tensor encode(const Array& values, const std::vector<uint8_t>& needed, const SparseLayout& layout) {
  const Occupancy grid =
      Occupancy::of(needed, values.shape).merged(layout.block_rows, layout.block_columns);
  const int64_t width = grid.middle * grid.columns;
  const size_t run = layout.block_columns * size_of(values.type);
  const bool by_column = layout.compresses_first_axis;
  const int64_t extent = by_column ? grid.rows : grid.columns;

  SparseLevel level{.compressed = true, .segments = {0}};
  std::string stored;
  for (int64_t parent = 0; parent < std::ssize(grid.cells) / extent; ++parent) {
    for (int32_t index = 0; index < extent; ++index) {
      const int64_t cell = by_column ? index * width + parent : parent * extent + index;
      if (grid.cells[cell] == 0) continue;
      level.indices.push_back(index);
      for (int64_t i = 0; i < layout.block_rows; ++i) {
        const int64_t row = cell / width * layout.block_rows + i;
        stored += values.data.text().substr((row * width + cell % width) * run, run);
      }
    }
    level.segments.push_back(static_cast<int32_t>(level.indices.size()));
  }
  return {.type = values.type,
          .shape = values.shape,
          .data = Buffer::copy_of(stored.data(), stored.size()),
          .sparsity = std::make_shared<Sparsity>(levels_of(values.shape, layout, level))};
}

}  // namespace pare
