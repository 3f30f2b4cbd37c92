// Colour spaces and adjustments.
#include "converter/lowering/call.h"

namespace pare {
namespace {

// Each keeps a last axis of size 1. Hue runs from 0 to 1.
struct Hsv {
  Wire hue;
  Wire saturation;
  Wire value;

  static Hsv from_rgb(Wire rgb) {
    const Wires channels = split(rgb, -1, 3);
    const Wire red = channels[0];
    const Wire green = channels[1];
    const Wire blue = channels[2];
    const Wire value = maximum(maximum(red, green), blue);
    const Wire range = value - minimum(minimum(red, green), blue);
    const Wire sixths =
        select(equal(red, value), (green - blue) / range,
               select(equal(green, value), (blue - red) / range + 2, (red - green) / range + 4));
    const Wire hue = select(less(0, range), sixths / 6, 0);
    return {select(less(hue, 0), hue + 1, hue), select(less(0, value), range / value, 0), value};
  }

  // Each channel rises and falls in straight lines around the hue where it peaks or dips.
  Wire to_rgb() const {
    const auto floats = [&](std::vector<float> values) {
      return constant(hue, Array::vector(std::move(values)));
    };
    const Wire ramps =
        unary(Op::ABS, hue * 6 - floats({3, 2, 4})) * floats({1, -1, -1}) + floats({-1, 2, 2});
    return (1 - saturation + saturation * minimum(maximum(ramps, 0), 1)) * value;
  }
};

Lowered lower_contrast(const Call& c) {
  const Wire mean = reduce(Op::MEAN, c[0], {-3, -2}, true);
  return (c[0] - mean) * c[1] + mean;
}

Lowered lower_saturation(const Call& c) {
  Hsv color = Hsv::from_rgb(c[0]);
  color.saturation = minimum(maximum(color.saturation * c[1], 0), 1);
  return color.to_rgb();
}

// Only the smallest and the largest channel matter, so negative values work too.
Lowered lower_hue(const Call& c) {
  const Wire least = reduce(Op::REDUCE_MIN, c[0], {-1}, true);
  Hsv color = Hsv::from_rgb(c[0] - least);
  color.hue = binary(Op::FLOOR_MOD, color.hue + c[1], 1);
  return color.to_rgb() + least;
}

}  // namespace

std::vector<Rule> color_rules() {
  return {
      {"RGBToHSV",
       [](const Call& c) -> Lowered {
         const Hsv color = Hsv::from_rgb(c[0]);
         return concat({color.hue, color.saturation, color.value}, -1);
       }},
      {"HSVToRGB",
       [](const Call& c) -> Lowered {
         const Wires parts = split(c[0], -1, 3);
         return Hsv{parts[0], parts[1], parts[2]}.to_rgb();
       }},
      {"AdjustContrastv2", lower_contrast},
      {"AdjustSaturation", lower_saturation},
      {"AdjustHue", lower_hue},
  };
}

}  // namespace pare
