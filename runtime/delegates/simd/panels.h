#pragma once

#include <atomic>

#include "runtime/delegates/simd/matrix.h"

namespace pare::simd {

// A dense matrix packed for one pixel, as in a classifier or a step of a recurrent network. The
// time of such a product goes into fetching the weights.
class Panels {
 public:
  // Threads share the rows out in multiples of this.
  static constexpr int32_t kRowStep = 2 * kCellsPerLine;

  Panels(const Matrix& matrix, const Kernels& all, const DenseKernels& kernels,
         std::shared_ptr<Memory> memory);

  const std::vector<int32_t>& row_sums() const { return row_sums_; }
  // `whole` describes all rows of the product, and lacks only the matrix.
  void multiply(const Tile& whole, Range rows) const;

 private:
  const DenseKernels& kernels_;
  std::shared_ptr<Memory> memory_;
  int32_t columns_;
  std::span<Cell> weights_;
  std::vector<int32_t> row_sums_;
  // Every other run goes backwards, and so starts with the weights that are still in the cache.
  std::unique_ptr<std::atomic<bool>> goes_back_ = std::make_unique<std::atomic<bool>>();
};

}  // namespace pare::simd
