#include "runtime/model/sparsity.h"

#include <algorithm>
#include <numeric>

namespace pare {
namespace {

// A level's coordinates lie in [0, extent), and each moves `stride` elements in the dense tensor.
struct LevelGeometry {
  int64_t extent;
  int64_t stride;
};

std::vector<LevelGeometry> geometry_of(const Sparsity& sparsity, const Shape& shape) {
  const size_t rank = shape.size();
  const size_t depth = rank + sparsity.blocked_axes.size();
  std::vector<int32_t> axes(depth);
  std::iota(axes.begin(), axes.end(), 0);
  require(rank > 0 && depth <= 2 * rank && sparsity.levels.size() == depth &&
              std::ranges::is_permutation(sparsity.order, axes),
          "the sparse layout does not cover each axis once");

  const std::vector<int64_t> strides = strides_of(shape);
  std::vector<LevelGeometry> by_axis(depth);
  for (size_t axis = 0; axis < rank; ++axis) by_axis[axis] = {shape[axis], strides[axis]};
  for (size_t level = 0; level < depth; ++level) {
    const auto inner = static_cast<size_t>(sparsity.order[level]);
    if (inner < rank) continue;
    const int32_t axis = sparsity.blocked_axes[inner - rank];
    const int32_t block = sparsity.levels[level].dense_size;
    require(axis >= 0 && axis < rank_of(shape) && block > 0 && by_axis[axis].extent % block == 0 &&
                std::ranges::count(sparsity.blocked_axes, axis) == 1,
            "sparse blocks of {} along axis {} do not fit the shape", block, axis);
    by_axis[inner] = {block, strides[axis]};
    by_axis[axis] = {shape[axis] / block, strides[axis] * block};
  }
  std::vector<LevelGeometry> by_level;
  for (const int32_t axis : sparsity.order) by_level.push_back(by_axis[axis]);
  return by_level;
}

struct Expansion {
  const Sparsity& sparsity;
  std::vector<LevelGeometry> geometry;
  size_t element_size;
  const std::byte* stored;
  std::byte* dense;

  void expand(size_t depth, int64_t parent, int64_t offset) const {
    if (depth == geometry.size()) {
      std::memcpy(dense + offset * element_size, stored + parent * element_size, element_size);
      return;
    }
    const SparseLevel& level = sparsity.levels[depth];
    const auto [extent, stride] = geometry[depth];
    if (level.compressed) {
      for (int32_t i = level.segments[parent]; i < level.segments[parent + 1]; ++i) {
        expand(depth + 1, i, offset + level.indices[i] * stride);
      }
    } else {
      for (int64_t i = 0; i < extent; ++i)
        expand(depth + 1, parent * extent + i, offset + i * stride);
    }
  }
};

}  // namespace

void validate_sparsity(const Sparsity& sparsity, const Shape& shape, size_t stored_count) {
  const std::vector<LevelGeometry> geometry = geometry_of(sparsity, shape);
  size_t parents = 1;
  for (size_t depth = 0; depth < geometry.size(); ++depth) {
    const SparseLevel& level = sparsity.levels[depth];
    const int64_t extent = geometry[depth].extent;
    if (!level.compressed) {
      require(level.dense_size == extent, "sparse level {} has size {}, not {}", depth,
              level.dense_size, extent);
      parents *= extent;
      continue;
    }
    require(level.segments.size() == parents + 1 && level.segments.front() == 0 &&
                std::ranges::is_sorted(level.segments) &&
                level.segments.back() == std::ssize(level.indices) &&
                level.indices.size() <= parents * extent,
            "sparse level {} has inconsistent segments", depth);
    require(std::ranges::all_of(level.indices, [&](int32_t i) { return i >= 0 && i < extent; }),
            "sparse level {} has an index outside the tensor", depth);
    parents = level.indices.size();
  }
  require(parents == stored_count, "the sparse layout locates {} values, but {} are stored",
          parents, stored_count);
}

void densify_values(const Sparsity& sparsity, const Shape& shape, size_t element_size,
                    const std::byte* stored, std::byte* dense) {
  std::fill_n(dense, element_count(shape) * element_size, std::byte{0});
  Expansion{sparsity, geometry_of(sparsity, shape), element_size, stored, dense}.expand(0, 0, 0);
}

size_t index_width(const std::vector<int32_t>& values) {
  const int32_t largest = values.empty() ? 0 : std::ranges::max(values);
  return largest <= UINT8_MAX ? 1 : largest <= UINT16_MAX ? 2 : 4;
}

}  // namespace pare
