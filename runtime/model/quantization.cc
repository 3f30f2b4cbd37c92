#include "runtime/model/quantization.h"

#include <algorithm>
#include <cmath>

namespace pare {
namespace {

// Calls action(begin, end, channel) for each run of elements that share a scale.
template <typename Action>
void for_each_run(const Shape& shape, const Quantization& quantization, const Action& action) {
  const int64_t count = element_count(shape);
  if (!quantization.per_channel()) return action(0, count, 0);
  const int64_t run = element_count(shape, quantization.axis + 1, rank_of(shape));
  size_t channel = 0;
  for (int64_t begin = 0; begin < count; begin += run) {
    action(begin, begin + run, channel);
    if (++channel == quantization.scales.size()) channel = 0;
  }
}

}  // namespace

int32_t quantize_value(float real, float scale, int32_t zero_point, IntegerRange range) {
  const double steps = std::round(real / scale);
  if (std::isnan(steps)) return zero_point;
  return static_cast<int32_t>(std::clamp<double>(steps + zero_point, range.min, range.max));
}

void quantize_values(const float* real, const Shape& shape, const Quantization& quantization,
                     DataType type, void* stored) {
  const IntegerRange range = range_of(type);
  dispatch<uint8_t, int8_t, int16_t, int32_t>(type, [&]<typename T>(T) {
    for_each_run(shape, quantization, [&](int64_t begin, int64_t end, size_t channel) {
      const float scale = quantization.scale(channel);
      const int32_t zero_point = quantization.zero_point(channel);
      for (int64_t i = begin; i < end; ++i) {
        static_cast<T*>(stored)[i] =
            static_cast<T>(quantize_value(real[i], scale, zero_point, range));
      }
    });
  });
}

void dequantize_values(const void* stored, const Shape& shape, const Quantization& quantization,
                       DataType type, float* real) {
  dispatch<uint8_t, int8_t, int16_t, int32_t, int64_t>(type, [&]<typename T>(T) {
    for_each_run(shape, quantization, [&](int64_t begin, int64_t end, size_t channel) {
      const double scale = quantization.scale(channel);
      const double zero_point = quantization.zero_point(channel);
      for (int64_t i = begin; i < end; ++i) {
        const auto value = static_cast<double>(static_cast<const T*>(stored)[i]);
        real[i] = static_cast<float>(scale * (value - zero_point));
      }
    });
  });
}

Array quantize(const Array& real, const Quantization& quantization, DataType type) {
  AlignedBytes stored(byte_count(type, real.shape));
  quantize_values(real.as<float>().data(), real.shape, quantization, type, stored.data());
  return {type, real.shape, std::move(stored).freeze()};
}

Array dequantize(const Array& stored, const Quantization& quantization) {
  if (quantization.empty() || is_float(stored.type)) return stored.cast(DataType::kFloat32);
  std::vector<float> real(stored.size());
  dequantize_values(stored.data.data(), stored.shape, quantization, stored.type, real.data());
  return Array::of(stored.shape, std::move(real));
}

}  // namespace pare
