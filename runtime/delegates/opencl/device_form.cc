#include "runtime/delegates/opencl/device_form.h"

#include "runtime/delegates/opencl/kernels/parameters.h"

namespace pare::opencl {
namespace {

template <typename T>
Buffer packed(const Filter& filter, std::span<const T> weights) {
  const int64_t group_width = filter.group_blocks() * kVector;
  const int64_t width = filter.groups * group_width;
  std::vector<T> result(filter.packed_size());
  T* rows = result.data();
  for (const int64_t tap : filter.taps) {
    for (int64_t channel = 0; channel < filter.groups * filter.group_channels; ++channel) {
      const T* source = &weights[tap + channel * filter.channel_step];
      T* column =
          rows + channel / filter.group_channels * group_width + channel % filter.group_channels;
      for (int64_t i = 0; i < filter.depth; ++i) column[i * width] = source[i];
    }
    rows += filter.depth * width;
  }
  return Buffer::adopt(std::move(result));
}

}  // namespace

void flip_signs(const std::byte* from, std::byte* to, size_t count) {
  for (size_t i = 0; i < count; ++i) to[i] = from[i] ^ std::byte{device_offset(DataType::kInt8)};
}

Buffer in_device_form(const Array& values) {
  if (values.type != DataType::kInt8) return values.data;
  std::vector<std::byte> flipped(values.data.size());
  flip_signs(values.data.data(), flipped.data(), flipped.size());
  return Buffer::adopt(std::move(flipped));
}

int64_t Filter::group_blocks() const { return ceiling_of(group_channels, kVector); }

int64_t Filter::packed_size() const {
  return std::max<int64_t>(std::ssize(taps) * depth * groups * group_blocks(), 1) * kVector;
}

Buffer Filter::pack(const Array& weights) const {
  const Buffer stored = in_device_form(weights);
  return is_8bit(weights.type) ? packed(*this, stored.as<uint8_t>())
                               : packed(*this, stored.as<float>());
}

}  // namespace pare::opencl
