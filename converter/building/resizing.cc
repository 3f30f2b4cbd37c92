#include "converter/building/resizing.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "runtime/ops/resize.h"

namespace pare {
namespace {

// Adds into a row of zeros what one position along a spatial axis takes from each input position.
using RowWeights =
    std::function<void(size_t axis, int32_t output, int32_t outputs, std::span<float> row)>;

// Resizing that TFLite lacks is linear and separable, so it is a matrix along each axis.
Wire resize_by_matrices(Wire x, Wire size, const RowWeights& weigh) {
  Wire y = cast(x, DataType::kFloat32);
  require(y.rank() == 4 && size.is_constant() && size.shape() == Shape{2} &&
              std::min({y.dim(1), y.dim(2), std::ranges::min(ints_of(size))}) > 0,
          "it needs an image of known size, and a new height and width. Give the input's shape "
          "with --input");
  for (int axis = 1; axis <= 2; ++axis) {
    const int32_t inputs = y.dim(axis);
    const int32_t outputs = ints_of(size)[axis - 1];
    std::vector<float> weights(byte_count(DataType::kFloat32, {outputs, inputs}) / sizeof(float));
    for (int32_t i = 0; i < outputs; ++i)
      weigh(axis - 1, i, outputs, std::span(weights).subspan(size_t{1} * i * inputs, inputs));
    y = move_axis(
        fully_connected(move_axis(y, axis, -1), constant(y, Array::of({outputs, inputs}, weights))),
        -1, axis);
  }
  return y;
}

Wire resize_by(void (*weigh)(const ResizeAxis&, int32_t, std::span<float>), Wire x, Wire size,
               Sampling sampling) {
  return resize_by_matrices(x, size,
                            [&](size_t, int32_t output, int32_t outputs, std::span<float> row) {
                              weigh({to_dimension(std::ssize(row)), outputs, sampling.align_corners,
                                     sampling.half_pixel_centers},
                                    output, row);
                            });
}

void area_weights(const ResizeAxis& axis, int32_t output, std::span<float> row) {
  const float scale = axis.scale();
  const float begin = static_cast<float>(output) * scale;
  const float end = static_cast<float>(output + 1) * scale;
  for (auto i = static_cast<int32_t>(begin); static_cast<float>(i) < end; ++i) {
    row[std::min(i, axis.input - 1)] +=
        (std::min(end, static_cast<float>(i + 1)) - std::max(begin, static_cast<float>(i))) / scale;
  }
}

// TensorFlow looks the cubic up at 1024 steps. With half-pixel centres it uses Keys' kernel and
// drops the taps outside the image; otherwise it uses a sharper kernel and repeats the edge.
void cubic_weights(const ResizeAxis& axis, int32_t output, std::span<float> row) {
  constexpr float kTableSteps = 1024;
  const float shift = axis.half_pixel_centers ? 0.5F : 0;
  const float a = axis.half_pixel_centers ? -0.5F : -0.75F;
  const float position = (static_cast<float>(output) + shift) * axis.scale() - shift;
  const float fraction =
      std::nearbyint((position - std::floor(position)) * kTableSteps) / kTableSteps;
  float total = 0;
  for (int32_t tap = -1; tap <= 2; ++tap) {
    const int32_t i = static_cast<int32_t>(std::floor(position)) + tap;
    if (axis.half_pixel_centers && (i < 0 || i >= axis.input)) continue;
    const float d = std::abs(static_cast<float>(tap) - fraction);
    const float weight =
        d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
    row[std::clamp(i, 0, axis.input - 1)] += weight;
    total += weight;
  }
  for (float& weight : row) weight /= total;
}

// A filter's weight by the distance from its centre, for distances within its radius.
struct Filter {
  std::string_view name;
  float radius;
  float (*weight)(float distance);
};

template <int kRadius>
float lanczos(float d) {
  constexpr float kPi = std::numbers::pi_v<float>;
  constexpr float kNearCentre = 1e-3F;
  return d <= kNearCentre
             ? 1
             : kRadius * std::sin(kPi * d) * std::sin(kPi * d / kRadius) / (kPi * kPi * d * d);
}

// With a deviation of half a pixel, cut off at three deviations.
float gaussian(float d) { return d < 1.5F ? std::exp(-2 * d * d) : 0; }
float box(float d) { return d < 0.5F ? 1 : d == 0.5F ? 0.5F : 0; }
float triangle(float d) { return 1 - d; }
float keys_cubic(float d) {
  return d >= 1 ? ((-0.5F * d + 2.5F) * d - 4) * d + 2 : (1.5F * d - 2.5F) * d * d + 1;
}
float mitchell_cubic(float d) {
  return d >= 1 ? ((-7.0F / 18 * d + 2) * d - 10.0F / 3) * d + 16.0F / 9
                : (7.0F / 6 * d - 2) * d * d + 8.0F / 9;
}

constexpr Filter kFilters[] = {
    {"lanczos1", 1, lanczos<1>},
    {"lanczos3", 3, lanczos<3>},
    {"lanczos5", 5, lanczos<5>},
    {"gaussian", 1.5F, gaussian},
    {"box", 1, box},
    {"triangle", 1, triangle},
    {"keyscubic", 2, keys_cubic},
    {"mitchellcubic", 2, mitchell_cubic},
};

// The filter, `width` times as wide, around `centre`. A centre outside the image gives zeros.
void filter_weights(const Filter& filter, float centre, float width, std::span<float> row) {
  if (centre < 0 || centre > static_cast<float>(row.size())) return;
  for (size_t i = 0; i < row.size(); ++i) {
    const float distance = std::abs((static_cast<float>(i) + 0.5F - centre) * (1 / width));
    row[i] = distance <= filter.radius ? filter.weight(distance) : 0;
  }
  const float total = std::reduce(row.begin(), row.end());
  for (float& weight : row) weight = total == 0 ? 0 : weight / total;
}

}  // namespace

Wire resize_bilinear(Wire x, Wire size, Sampling sampling) {
  return emit(Op::RESIZE_BILINEAR, {cast(x, DataType::kFloat32), size},
              Options::make(fb::CreateResizeBilinearOptions, 0, 0, sampling.align_corners,
                            sampling.half_pixel_centers));
}

Wire resize_nearest(Wire x, Wire size, Sampling sampling) {
  const Options options = Options::make(fb::CreateResizeNearestOptions, sampling.align_corners,
                                        sampling.half_pixel_centers);
  if (is_float(x.type())) return emit(Op::RESIZE_NEAREST_NEIGHBOR, {x, size}, options);
  // LiteRT lacks it for most integers, so the positions are resized instead.
  const Wire area = size_along(x, 1) * size_along(x, 2);
  const Wire grid = reshape_to_sizes(cast(iota(area), DataType::kFloat32),
                                     {1, size_along(x, 1), size_along(x, 2), 1});
  const Wire sources = reshape(
      cast(emit(Op::RESIZE_NEAREST_NEIGHBOR, {grid, size}, options), DataType::kInt32), size);
  return gather(reshape_to_sizes(x, {size_along(x, 0), area, size_along(x, 3)}), sources, 1);
}

Wire resize_area(Wire x, Wire size, Sampling sampling) {
  return resize_by(area_weights, x, size, sampling);
}
Wire resize_bicubic(Wire x, Wire size, Sampling sampling) {
  return resize_by(cubic_weights, x, size, sampling);
}

Wire scale_and_translate(Wire x, Wire size, std::array<float, 2> scale,
                         std::array<float, 2> translation, std::string_view kernel,
                         bool antialias) {
  const Filter* filter = std::ranges::find(kFilters, kernel, &Filter::name);
  require(filter != std::end(kFilters), "its way to resize, '{}', is unknown", kernel);
  require(scale[0] > 0 && scale[1] > 0, "it needs an image of known size, and positive scales");
  return resize_by_matrices(
      x, size, [&](size_t axis, int32_t output, int32_t, std::span<float> row) {
        const float step = 1 / scale[axis];
        const float centre = (static_cast<float>(output) + 0.5F) * step - step * translation[axis];
        filter_weights(*filter, centre, antialias ? std::max(step, 1.0F) : 1, row);
      });
}

Wire resize(Wire x, Wire size, std::string_view method, bool antialias) {
  if (method == "nearest") return resize_nearest(x, size, {});
  if (method == "area") return resize_area(x, size, {.half_pixel_centers = false});
  if (method == "bilinear" && !antialias) return resize_bilinear(x, size, {});
  if (method == "bicubic" && !antialias) return resize_bicubic(x, size, {});
  require(size.is_constant() && size.shape() == Shape{2},
          "it needs a constant new height and width");
  const auto ratio = [&](int axis) {
    return static_cast<float>(ints_of(size)[axis - 1]) / static_cast<float>(x.dim(axis));
  };
  const std::string_view kernel = method == "bilinear"  ? "triangle"
                                  : method == "bicubic" ? "keyscubic"
                                                        : method;
  return scale_and_translate(x, size, {ratio(1), ratio(2)}, {0, 0}, kernel, antialias);
}

}  // namespace pare
