#include "runtime/ops/resize.h"

#include <algorithm>
#include <cmath>

#include "runtime/ops/registry.h"

namespace pare {
namespace {

using Taps = std::vector<ResizeAxis::Tap>;

void infer_resize(const OpContext& context) {
  const Value& x = context.in();
  const Shape size = context.shape_operand(1);
  require_rank(x, 4, "the input");
  require(size.size() == 2 && size[0] != 0 && size[1] != 0 && x.dim(1) != 0 && x.dim(2) != 0,
          "it needs an image and a size that are not empty");
  context.set_output(x.type, {x.dim(0), size[0], size[1], x.dim(3)});
}

// Calls blend(corners, row weight, column weight, target) for each output pixel.
template <typename T, typename MakeTaps, typename Blend>
Kernel resample(const OpContext& context, MakeTaps make_taps, int64_t depth, Blend blend) {
  const Value& x = context.in();
  const Value& y = context.out();
  const auto taps = [&](int axis) -> Taps {
    return make_taps(ResizeAxis::of(*context.node, x.shape, y.shape, axis));
  };
  return [=, &x, &y, rows = taps(1), columns = taps(2)] {
    T* target = y.as<T>();
    const int64_t line = x.dim(2) * depth;
    for (int64_t n = 0; n < x.dim(0); ++n) {
      for (const auto& row : rows) {
        const T* top = x.as<T>() + (n * x.dim(1) + row.lower) * line;
        const T* bottom = top + (row.upper - row.lower) * line;
        for (const auto& column : columns) {
          const int64_t left = column.lower * depth;
          const int64_t right = column.upper * depth;
          blend(std::array{top + left, top + right, bottom + left, bottom + right}, row.weight,
                column.weight, target);
          target += depth;
        }
      }
    }
  };
}

Kernel prepare_nearest(const OpContext& context) {
  const auto bytes = static_cast<int64_t>(context.in().dim(3) * size_of(context.in().type));
  return resample<std::byte>(
      context, std::mem_fn(&ResizeAxis::nearest_taps), bytes,
      [=](const auto& corners, float, float, std::byte* y) { copy_bytes(y, corners[0], bytes); });
}

Kernel prepare_bilinear(const OpContext& context) {
  const DataType type = context.in().type;
  const int64_t depth = context.in().dim(3);
  if (type == DataType::kFloat32) {
    return resample<float>(
        context, std::mem_fn(&ResizeAxis::linear_taps), depth,
        [=](const auto& corners, float down, float across, float* y) {
          for (int64_t c = 0; c < depth; ++c) {
            const float top = corners[0][c] + (corners[1][c] - corners[0][c]) * across;
            const float bottom = corners[2][c] + (corners[3][c] - corners[2][c]) * across;
            y[c] = top + (bottom - top) * down;
          }
        });
  }
  return dispatch<uint8_t, int8_t, int16_t>(type, [&]<typename T>(T) {
    const auto taps = [=](const ResizeAxis& axis) { return axis.fixed_point_taps(type); };
    return resample<T>(
        context, taps, depth, [=](const auto& corners, float down, float across, T* y) {
          using Sum = std::conditional_t<sizeof(T) == 1, int32_t, int64_t>;
          constexpr Sum kOne = ResizeAxis::kWeightOne;
          const auto lower = static_cast<Sum>(down * kOne);
          const auto right = static_cast<Sum>(across * kOne);
          for (int64_t c = 0; c < depth; ++c) {
            const Sum sum =
                (corners[0][c] * (kOne - right) + corners[1][c] * right) * (kOne - lower) +
                (corners[2][c] * (kOne - right) + corners[3][c] * right) * lower;
            y[c] = static_cast<T>((sum + (sum > 0 ? 1 : -1) * (kOne * kOne / 2)) / (kOne * kOne));
          }
        });
  });
}

ResizeAxis::Tap tap_at(double position, int32_t size) {
  const double inside = std::clamp<double>(position, 0, size - 1);
  const auto lower = static_cast<int32_t>(inside);
  return {lower, std::min(lower + 1, size - 1), static_cast<float>(inside - lower)};
}

}  // namespace

ResizeAxis ResizeAxis::of(const Node& node, const Shape& input, const Shape& output, int axis) {
  const auto with = [&](const auto& options) {
    return ResizeAxis{input[axis], output[axis], options.align_corners(),
                      options.half_pixel_centers()};
  };
  return node.op == Op::RESIZE_BILINEAR ? with(node.options.as<fb::ResizeBilinearOptions>())
                                        : with(node.options.as<fb::ResizeNearestOptions>());
}

float ResizeAxis::scale() const {
  const int32_t ends = align_corners && output > 1 ? 1 : 0;
  return static_cast<float>(input - ends) / static_cast<float>(output - ends);
}

Taps ResizeAxis::nearest_taps() const {
  Taps taps;
  for (int32_t i = 0; i < output; ++i) {
    const float position = (static_cast<float>(i) + (half_pixel_centers ? 0.5F : 0)) * scale();
    taps.push_back(tap_at(align_corners ? std::round(position) : std::floor(position), input));
  }
  return taps;
}

Taps ResizeAxis::linear_taps() const {
  const float shift = half_pixel_centers ? 0.5F : 0;
  Taps taps;
  for (int32_t i = 0; i < output; ++i)
    taps.push_back(tap_at((static_cast<float>(i) + shift) * scale() - shift, input));
  return taps;
}

Taps ResizeAxis::fixed_point_taps(DataType type) const {
  Taps taps = linear_taps();
  if (type == DataType::kUInt8) {
    for (Tap& tap : taps) tap.weight = std::round(tap.weight * kWeightOne) / kWeightOne;
    return taps;
  }
  // For signed types, TFLite rounds the step itself, so positions drift along the axis.
  const int64_t ends = align_corners && output > 1 ? 1 : 0;
  const int64_t step = (kWeightOne * (input - ends) + (output - ends) / 2) / (output - ends);
  const int64_t start = half_pixel_centers ? step / 2 - kWeightOne / 2 : 0;
  for (int32_t i = 0; i < output; ++i)
    taps[i] = tap_at(static_cast<double>(start + i * step) / kWeightOne, input);
  return taps;
}

std::vector<OpDef> resize_ops() {
  return {
      {Op::RESIZE_BILINEAR, infer_resize, prepare_bilinear, operands(1)},
      {Op::RESIZE_NEAREST_NEIGHBOR, infer_resize, prepare_nearest, operands(1)},
  };
}

}  // namespace pare
