#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

namespace pare::simd {

// The column of each entry of a sparse matrix.
class SparseColumns {
 public:
  using Offsets = std::vector<uint32_t>;

  SparseColumns() = default;
  explicit SparseColumns(std::vector<uint16_t> indices) : indices_(std::move(indices)) {}

  const uint16_t* indices() const { return indices_.data(); }
  // Each column's distance from the first, where planes are `stride` cells apart. A kernel that
  // multiplied for itself would lose a sixth of its speed on Intel's CPUs with AVX2. It may read
  // one more than there are.
  std::shared_ptr<const Offsets> offsets_for(ptrdiff_t stride) const;

 private:
  std::vector<uint16_t> indices_;
  // By stride. They last as long as a schedule uses them.
  mutable std::map<ptrdiff_t, std::weak_ptr<const Offsets>> offsets_;
};

}  // namespace pare::simd
