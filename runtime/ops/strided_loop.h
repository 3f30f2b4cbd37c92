#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/base/limits.h"
#include "runtime/base/shape.h"

namespace pare {

using Strides = std::vector<int64_t>;

// The strides that read a tensor of `shape` as if it were broadcast to `target`.
Strides broadcast_strides(const Shape& shape, const Shape& target);

// Walks a shape in row-major order while keeping an element offset into each of up to four tensors.
// Axes that are contiguous in all of them are merged, so rows are as long as they can be.
class StridedLoop {
 public:
  static constexpr size_t kMostOperands = 4;
  static constexpr size_t kMostAxes = 2 * limits::kRank + 2;
  using Offsets = std::array<int64_t, kMostOperands>;

  StridedLoop(const Shape& shape, const std::vector<Strides>& operands);

  int64_t row_length() const { return axes_.back().size; }
  // The distance between neighbours within a row.
  const Offsets& row_steps() const { return axes_.back().steps; }

  // Calls visit(offsets) at the start of each row.
  template <typename Visit>
  void for_each_row(const Visit& visit) const {
    if (row_length() == 0) return;
    std::array<int64_t, kMostAxes> index{};
    Offsets offsets{};
    const Axis rows = axes_[axes_.size() - 2];
    do {
      Offsets at = offsets;
      for (int64_t row = 0; row < rows.size; ++row) {
        visit(at);
        for (size_t i = 0; i < kMostOperands; ++i) at[i] += rows.steps[i];
      }
    } while (advance(index, offsets));
  }

 private:
  struct Axis {
    int64_t size;
    Offsets steps;
  };
  // Moves along all axes but the last two.
  bool advance(std::array<int64_t, kMostAxes>& index, Offsets& offsets) const;

  std::vector<Axis> axes_;
};

// Copies a region between two strided views. Every op that only moves data is one or a few of
// these.
class StridedCopy {
 public:
  // Strides and offsets count elements.
  struct View {
    Strides strides;
    int64_t offset = 0;
  };
  StridedCopy(const Shape& region, size_t element_size, const View& source, const View& target);

  void operator()(const std::byte* source, std::byte* target) const;

 private:
  StridedLoop loop_;
  int64_t element_size_;
  int64_t source_offset_;
  int64_t target_offset_;
};

// Repeats one element.
void fill_elements(std::byte* target, int64_t count, const std::byte* element, size_t element_size);

}  // namespace pare
