#pragma once

#include "runtime/base/array.h"

// How values are laid out on the device, where that differs from the host.
namespace pare::opencl {

// What the device adds to stored values of this type. Between bytes, adding 128 is the same as
// flipping the top bit.
constexpr int32_t device_offset(DataType type) { return type == DataType::kInt8 ? 128 : 0; }

// Turns int8 values into the device's form, or back. `from` may be `to`.
void flip_signs(const std::byte* from, std::byte* to, size_t count);

Buffer in_device_form(const Array& values);

constexpr int64_t ceiling_of(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }

// Where the weights of a layer lie in the file's tensor, in elements.
struct Filter {
  // The start of each tap that is wanted.
  std::vector<int64_t> taps;
  // Input channels of a group, which are neighbours.
  int64_t depth;
  int64_t channel_step;
  int64_t groups;
  int64_t group_channels;

  int64_t group_blocks() const;
  // Never zero, since no buffer can be empty.
  int64_t packed_size() const;
  // In the order that a Layer describes.
  Buffer pack(const Array& weights) const;
};

}  // namespace pare::opencl
