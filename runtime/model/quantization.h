#pragma once

#include <cstdint>
#include <vector>

#include "runtime/base/array.h"

namespace pare {

// real = scale * (stored - zero_point), with one pair per tensor or one per index along `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int32_t axis = 0;
  // The real range, where a training graph recorded one. It plays no part in running.
  std::vector<float> min;
  std::vector<float> max;

  static Quantization per_tensor(float scale, int64_t zero_point) {
    return {.scales = {scale}, .zero_points = {zero_point}};
  }

  bool empty() const { return scales.empty(); }
  bool per_channel() const { return scales.size() > 1; }
  float scale(size_t channel = 0) const { return scales[per_channel() ? channel : 0]; }
  int32_t zero_point(size_t channel = 0) const {
    return static_cast<int32_t>(zero_points[per_channel() ? channel : 0]);
  }
  // Whether a stored value means the same under both.
  bool same_grid(const Quantization& other) const {
    return scales == other.scales && zero_points == other.zero_points &&
           (!per_channel() || axis == other.axis);
  }
};

// Rounds ties away from zero and saturates. NaN becomes the zero point.
int32_t quantize_value(float real, float scale, int32_t zero_point, IntegerRange range);

// `type` is that of the stored integers.
void quantize_values(const float* real, const Shape& shape, const Quantization& quantization,
                     DataType type, void* stored);
void dequantize_values(const void* stored, const Shape& shape, const Quantization& quantization,
                       DataType type, float* real);

Array quantize(const Array& real, const Quantization& quantization, DataType type);
// Any array as float32: quantized integers are dequantized, and all else is cast.
Array dequantize(const Array& stored, const Quantization& quantization);

}  // namespace pare
