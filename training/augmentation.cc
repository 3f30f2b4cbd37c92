#include "training/augmentation.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "training/picture.h"

namespace pare {
namespace {

constexpr double kSmallestCrop = 0.7;
// Of the area, and of width over height. Inception's crops go down to 8%, but from photos that are
// larger than the model's input.
constexpr double kSmallestWideCrop = 0.2;
constexpr double kMostStretch = 4.0 / 3;

// The standard's distributions differ between libraries, and results must not.
class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  int32_t below(int32_t count) { return static_cast<int32_t>(random_() % count); }
  double between(double low, double high) {
    constexpr int32_t kSteps = 1024;
    return std::lerp(low, high, static_cast<double>(below(kSteps)) / (kSteps - 1));
  }
  bool tosses_heads() { return below(2) == 0; }

  PictureWindow window(const PictureLayout& layout, double height_share, double width_share) {
    const auto part = [](int32_t side, double share) {
      return std::clamp(static_cast<int32_t>(std::lround(side * share)), 1, side);
    };
    const int32_t height = part(layout.height, height_share);
    const int32_t width = part(layout.width, width_share);
    const int32_t top = below(layout.height - height + 1);
    return {top, below(layout.width - width + 1), height, width};
  }

 private:
  std::mt19937_64 random_;
};

Array wide_crop(const Array& image, const PictureLayout& layout, Dice& dice) {
  const double side = std::sqrt(dice.between(kSmallestWideCrop, 1));
  const double stretch = std::pow(kMostStretch, dice.between(-0.5, 0.5));
  const PictureWindow window = dice.window(layout, side / stretch, side * stretch);
  return zoomed(image, window, dice.tosses_heads());
}

Array remix_images(const Array& first, const Array& second, const PictureLayout& layout,
                   Dice& dice) {
  Array image = wide_crop(first, layout, dice);
  const int32_t way = dice.below(3);
  if (way == 0) return image;
  const Array other = wide_crop(second, layout, dice);
  const double share = dice.between(0, 0.5);
  if (way == 1) return blended(image, other, static_cast<float>(share));
  return patched(image, other, dice.window(layout, std::sqrt(share), std::sqrt(share)));
}

// `from` and `to` are shares of the axis, so that tokens and their mask swap the same places.
Array spliced(const Array& input, const Array& other, double from, double to) {
  if (input.shape.size() < 2 || input.size() == 0 || input.type == DataType::kString) return input;
  const size_t step = input.data.size() / input.shape[0] / input.shape[1];
  const size_t first = std::lround(from * input.shape[1]) * step;
  const size_t end = std::lround(to * input.shape[1]) * step;
  std::string bytes(input.data.text());
  bytes.replace(first, end - first, other.data.text().substr(first, end - first));
  return {input.type, input.shape, Buffer::copy_of(bytes.data(), bytes.size())};
}

}  // namespace

std::vector<Array> Augmentation::apply(std::vector<Array> inputs, uint64_t seed) const {
  if (!crop && !flip) return inputs;
  const std::optional<PictureLayout> layout = PictureLayout::of(inputs.at(0));
  if (!layout) {
    fail("crops and flips need images, but the first input has shape {}",
         to_string(inputs[0].shape));
  }
  Dice dice(seed);
  const double share = crop ? dice.between(1, kSmallestCrop) : 1;
  const PictureWindow window = dice.window(*layout, share, share);
  inputs[0] = zoomed(inputs[0], window, flip && dice.tosses_heads());
  return inputs;
}

std::vector<Array> remix(std::vector<Array> inputs, const std::vector<Array>& others,
                         uint64_t seed) {
  if (!std::ranges::equal(inputs, others, {}, &Array::shape, &Array::shape)) return inputs;
  Dice dice(seed);
  if (const std::optional<PictureLayout> layout = PictureLayout::of(inputs.at(0))) {
    inputs[0] = remix_images(inputs[0], others[0], *layout, dice);
    return inputs;
  }
  const double length = dice.between(0, 0.5);
  const double from = dice.between(0, 1 - length);
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = spliced(inputs[i], others[i], from, std::min(from + length, 1.0));
  return inputs;
}

}  // namespace pare
