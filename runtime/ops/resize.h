#pragma once

#include <vector>

#include "runtime/ops/op.h"

namespace pare {

// How output positions along one axis map to input positions.
struct ResizeAxis {
  int32_t input;
  int32_t output;
  bool align_corners;
  bool half_pixel_centers;

  // For RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR; `axis` is 1 or 2.
  static ResizeAxis of(const Node& node, const Shape& input, const Shape& output, int axis);

  // Input steps per output step.
  float scale() const;

  // An output lies `weight` of the way from one input to the next.
  struct Tap {
    int32_t lower;
    int32_t upper;
    float weight;
  };
  std::vector<Tap> nearest_taps() const;
  std::vector<Tap> linear_taps() const;
  // For 8-bit tensors: each weight is a multiple of 1 / kWeightOne. The output is the weighted sum
  // of the four stored values, rounded once with ties away from zero.
  std::vector<Tap> fixed_point_taps(DataType type) const;
  static constexpr int32_t kWeightOne = 1 << 10;
};

}  // namespace pare
