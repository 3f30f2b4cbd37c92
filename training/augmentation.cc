#include "training/augmentation.h"

#include <algorithm>
#include <random>

#include "runtime/ops/resize.h"

namespace pare {
namespace {

constexpr int32_t kSmallestSide = 8;
constexpr double kSmallestCrop = 0.7;

// Reads a random window with `share` of the side, and fills the whole side with it.
std::vector<ResizeAxis::Tap> window_taps(int32_t side, double share, std::mt19937_64& random) {
  const auto kept = static_cast<int32_t>(std::lround(side * share));
  const auto first = static_cast<int32_t>(random() % (side - kept + 1));
  std::vector<ResizeAxis::Tap> taps = ResizeAxis{kept, side, false, true}.linear_taps();
  for (ResizeAxis::Tap& tap : taps) tap = {tap.lower + first, tap.upper + first, tap.weight};
  return taps;
}

}  // namespace

bool Augmentation::is_image(const Array& input) {
  const Shape& shape = input.shape;
  return input.type == DataType::kFloat32 && shape.size() == 4 && shape[0] == 1 &&
         std::min(shape[1], shape[2]) >= kSmallestSide;
}

std::vector<Array> Augmentation::apply(std::vector<Array> inputs, uint64_t seed) const {
  if (!crop && !flip) return inputs;
  const Array& image = inputs.at(0);
  require(is_image(image), "crops and flips need images, but the first input has shape {}",
          to_string(image.shape));
  std::mt19937_64 random(seed);
  const double share =
      crop ? 1 - (1 - kSmallestCrop) * static_cast<double>(random() % 1024) / 1023 : 1;
  const auto rows = window_taps(image.shape[1], share, random);
  auto columns = window_taps(image.shape[2], share, random);
  if (flip && random() % 2 == 0) std::ranges::reverse(columns);

  const int64_t channels = image.shape[3];
  const int64_t width = image.shape[2] * channels;
  const auto mix = [](float a, float b, float weight) { return a + (b - a) * weight; };
  const float* pixels = image.as<float>().data();
  std::vector<float> result(image.size());
  std::vector<float> line(width);
  float* next = result.data();
  for (const auto& [upper_row, lower_row, weight] : rows) {
    for (int64_t i = 0; i < width; ++i)
      line[i] = mix(pixels[upper_row * width + i], pixels[lower_row * width + i], weight);
    for (const ResizeAxis::Tap& tap : columns) {
      for (int64_t c = 0; c < channels; ++c)
        *next++ = mix(line[tap.lower * channels + c], line[tap.upper * channels + c], tap.weight);
    }
  }
  inputs[0] = Array::of(image.shape, std::move(result));
  return inputs;
}

}  // namespace pare
