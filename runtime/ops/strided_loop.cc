#include "runtime/ops/strided_loop.h"

#include <algorithm>
#include <cstring>

namespace pare {
namespace {

template <size_t kSize>
void copy_rows(const StridedLoop& loop, const std::byte* source, std::byte* target) {
  constexpr auto kWidth = static_cast<int64_t>(kSize);
  const int64_t length = loop.row_length();
  const int64_t from_step = loop.row_steps()[0] * kWidth;
  const int64_t to_step = loop.row_steps()[1] * kWidth;
  if (from_step == kWidth && to_step == kWidth) {
    return loop.for_each_row([&](const StridedLoop::Offsets& at) {
      std::memcpy(target + at[1] * kWidth, source + at[0] * kWidth, length * kSize);
    });
  }
  // A transposed row touches a cache line for each element. In strips, the next row finds them
  // still there.
  constexpr int64_t kCacheLine = 64;
  constexpr int64_t kStripBytes = 4 * kCacheLine;
  const int64_t strip = from_step < kCacheLine ? length : kStripBytes / kWidth;
  for (int64_t first = 0; first < length; first += strip) {
    const int64_t end = std::min(first + strip, length);
    loop.for_each_row([&](const StridedLoop::Offsets& at) {
      const std::byte* from = source + at[0] * kWidth;
      std::byte* to = target + at[1] * kWidth;
      for (int64_t i = first; i < end; ++i)
        std::memcpy(to + i * to_step, from + i * from_step, kSize);
    });
  }
}

}  // namespace

Strides broadcast_strides(const Shape& shape, const Shape& target) {
  const Strides own = strides_of(shape);
  Strides strides(target.size(), 0);
  for (size_t i = 1; i <= shape.size(); ++i) {
    if (shape[shape.size() - i] != 1) strides[target.size() - i] = own[shape.size() - i];
  }
  return strides;
}

StridedLoop::StridedLoop(const Shape& shape, const std::vector<Strides>& operands) {
  require(shape.size() <= kMostAxes, "a loop over {} axes is too deep", shape.size());
  if (element_count(shape) == 0) {
    axes_.push_back({0, {}});
    return;
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    Axis next{shape[axis], {}};
    for (size_t i = 0; i < operands.size(); ++i) next.steps[i] = operands[i][axis];
    const auto continues = [&](int64_t outer, int64_t inner) { return outer == inner * next.size; };
    if (!axes_.empty() && std::ranges::equal(axes_.back().steps, next.steps, continues)) {
      axes_.back() = {axes_.back().size * next.size, next.steps};
    } else {
      axes_.push_back(next);
    }
  }
  while (axes_.size() < 2) axes_.insert(axes_.begin(), {1, {}});
}

bool StridedLoop::advance(std::array<int64_t, kMostAxes>& index, Offsets& offsets) const {
  for (size_t axis = axes_.size() - 2; axis-- > 0;) {
    const auto& [size, steps] = axes_[axis];
    const bool wraps = ++index[axis] == size;
    for (size_t i = 0; i < kMostOperands; ++i)
      offsets[i] += wraps ? (1 - size) * steps[i] : steps[i];
    if (!wraps) return true;
    index[axis] = 0;
  }
  return false;
}

StridedCopy::StridedCopy(const Shape& region, size_t element_size, const View& source,
                         const View& target)
    : loop_(region, {source.strides, target.strides}),
      element_size_(static_cast<int64_t>(element_size)),
      source_offset_(source.offset * element_size_),
      target_offset_(target.offset * element_size_) {}

void StridedCopy::operator()(const std::byte* source, std::byte* target) const {
  if (loop_.row_length() == 0) return;
  const auto copy = element_size_ == 1   ? copy_rows<1>
                    : element_size_ == 2 ? copy_rows<2>
                    : element_size_ == 4 ? copy_rows<4>
                    : element_size_ == 8 ? copy_rows<8>
                                         : copy_rows<16>;
  copy(loop_, source + source_offset_, target + target_offset_);
}

void fill_elements(std::byte* target, int64_t count, const std::byte* element,
                   size_t element_size) {
  const size_t total = count * element_size;
  if (total == 0) return;
  if (std::all_of(element, element + element_size, [&](std::byte b) { return b == *element; })) {
    std::memset(target, static_cast<int>(*element), total);
    return;
  }
  std::memcpy(target, element, element_size);
  for (size_t done = element_size; done < total; done *= 2) {
    std::memcpy(target + done, target, std::min(done, total - done));
  }
}

}  // namespace pare
