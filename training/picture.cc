#include "training/picture.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/ops/resize.h"

namespace pare {
namespace {

constexpr int32_t kSmallestSide = 8;
constexpr int32_t kMostPlanes = 4;

std::vector<ResizeAxis::Tap> window_taps(int32_t first, int32_t kept, int32_t side) {
  std::vector<ResizeAxis::Tap> taps = ResizeAxis{kept, side, false, true}.linear_taps();
  for (ResizeAxis::Tap& tap : taps) tap = {tap.lower + first, tap.upper + first, tap.weight};
  return taps;
}

PictureLayout layout_of(const Array& image) {
  const std::optional<PictureLayout> layout = PictureLayout::of(image);
  if (!layout) fail("crops and flips need images, not the shape {}", to_string(image.shape));
  return *layout;
}

float mix(float a, float b, float weight) { return a + (b - a) * weight; }

}  // namespace

std::optional<PictureLayout> PictureLayout::of(const Array& input) {
  const Shape& shape = input.shape;
  if (input.type != DataType::kFloat32 || shape.size() != 4 || shape[0] != 1) return std::nullopt;
  if (std::min(shape[1], shape[2]) >= kSmallestSide)
    return PictureLayout{1, shape[1], shape[2], shape[3]};
  if (shape[1] <= kMostPlanes && std::min(shape[2], shape[3]) >= kSmallestSide)
    return PictureLayout{shape[1], shape[2], shape[3], 1};
  return std::nullopt;
}

Array zoomed(const Array& image, const PictureWindow& window, bool is_mirrored) {
  const PictureLayout layout = layout_of(image);
  const auto rows = window_taps(window.top, window.height, layout.height);
  auto columns = window_taps(window.left, window.width, layout.width);
  if (is_mirrored) std::ranges::reverse(columns);

  const int64_t channels = layout.channels;
  const int64_t width = layout.width * channels;
  std::vector<float> result(image.size());
  std::vector<float> line(width);
  float* next = result.data();
  for (int64_t plane = 0; plane < layout.planes; ++plane) {
    const float* pixels = &image.as<float>()[plane * layout.height * width];
    for (const auto& [upper_row, lower_row, weight] : rows) {
      for (int64_t i = 0; i < width; ++i)
        line[i] = mix(pixels[upper_row * width + i], pixels[lower_row * width + i], weight);
      for (const ResizeAxis::Tap& tap : columns) {
        for (int64_t c = 0; c < channels; ++c)
          *next++ = mix(line[tap.lower * channels + c], line[tap.upper * channels + c], tap.weight);
      }
    }
  }
  return Array::of(image.shape, std::move(result));
}

Array blended(const Array& image, const Array& other, float share) {
  const std::span<const float> a = image.as<float>();
  const std::span<const float> b = other.as<float>();
  std::vector<float> values(a.size());
  float low = a[0];
  float high = a[0];
  for (size_t i = 0; i < a.size(); ++i) {
    values[i] = mix(a[i], b[i], share);
    low = std::min(low, std::min(a[i], b[i]));
    high = std::max(high, std::max(a[i], b[i]));
  }
  const float mean = std::reduce(values.begin(), values.end()) / static_cast<float>(values.size());
  const float gain = 1 / std::hypot(share, 1 - share);
  for (float& value : values) value = std::min(std::max(mean + gain * (value - mean), low), high);
  return Array::of(image.shape, std::move(values));
}

Array patched(const Array& image, const Array& other, const PictureWindow& window) {
  const PictureLayout layout = layout_of(image);
  std::vector<float> values = image.to_vector<float>();
  for (int64_t plane = 0; plane < layout.planes; ++plane) {
    for (int64_t row = window.top; row < window.top + window.height; ++row) {
      const int64_t first =
          ((plane * layout.height + row) * layout.width + window.left) * layout.channels;
      std::copy_n(&other.as<float>()[first], window.width * layout.channels, &values[first]);
    }
  }
  return Array::of(image.shape, std::move(values));
}

}  // namespace pare
