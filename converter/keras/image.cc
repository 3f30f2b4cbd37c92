// Preprocessing of images.
#include <algorithm>

#include "converter/building/math.h"
#include "converter/building/resizing.h"
#include "converter/keras/call.h"
#include "converter/keras/clahe.h"

namespace pare::keras {
namespace {

// Images as a batch with the channels last, and back.
Wire as_batch(const Call& c, Wire x) {
  require(x.rank() == 3 || x.rank() == 4, "it needs an image, and gets the shape {}",
          to_string(x.shape()));
  return c.channels_last(x.rank() == 3 ? expand_dims(x, 0) : x);
}

Wire as_given(const Call& c, Wire y) {
  return c.input().rank() == 3 ? squeeze(c.in_own_format(y), 0) : c.in_own_format(y);
}

Wire half_of(Wire size) { return binary(Op::FLOOR_DIV, size, 2); }

// The height and width that have the aspect ratio of `size`, and the image's width or height.
Wire sizes_in_ratio(Wire image, Wire size) {
  const Wire crossed = pack({size_along(image, 2), size_along(image, 1)}, 0);
  return cast(cast(crossed * size, DataType::kFloat32) / cast(flipped(size, 0), DataType::kFloat32),
              DataType::kInt32);
}

Wire height_and_width(Wire image) { return pack({size_along(image, 1), size_along(image, 2)}, 0); }

Wire centre_of(Wire image, Wire size) {
  const auto around = [&](Wire middle, int32_t others) {
    return concat({ints(image, {others}), middle, ints(image, {others})}, 0);
  };
  const Wire start = half_of(height_and_width(image) - size);
  constexpr int32_t kBatchAndChannels = 0b1001;
  return emit(Op::STRIDED_SLICE,
              {image, around(start, 0), around(start + size, 0), ints(image, {1, 1, 1, 1})},
              Options::make(fb::CreateStridedSliceOptions, kBatchAndChannels, kBatchAndChannels, 0,
                            0, 0, false));
}

Wire cropped_to_ratio(Wire image, Wire size) {
  return centre_of(image,
                   maximum(minimum(height_and_width(image), sizes_in_ratio(image, size)), 1));
}

Wire padded_to_ratio(Wire image, Wire size, double value) {
  const Wire own = height_and_width(image);
  const Wire margins =
      concat({ints(image, {0}), half_of(maximum(own, sizes_in_ratio(image, size)) - own),
              ints(image, {0})},
             0);
  return emit(Op::PADV2, {image, pack({margins, margins}, 1), scalar(image, value)});
}

Wire size_of_layer(const Call& c) {
  return ints(c.input(), {c["height"].integer(), c["width"].integer()});
}

// Keras 3 gives integers back as integers.
Results lower_resizing(const Call& c) {
  const DataType type = c.since(kKeras3) ? c.input().type() : DataType::kFloat32;
  const Wire y = resized(c, c.real(), size_of_layer(c));
  if (is_float(type)) return y;
  const IntegerRange range = range_of(type);
  return math::convert(minimum(maximum(unary(Op::ROUND, y), range.min), range.max), type);
}

Results lower_centre_crop(const Call& c) {
  const Wire image = as_batch(c, c.real());
  const Wire size = size_of_layer(c);
  const auto is_short = [&](int axis) {
    return image.dim(axis) != kDynamic && image.dim(axis) < ints_of(size)[axis - 1];
  };
  return as_given(c, is_short(1) || is_short(2)
                         ? resize_bilinear(cropped_to_ratio(image, size), size, {})
                         : centre_of(image, size));
}

Results lower_random_crop(const Call& c) {
  const Wire image = as_batch(c, c.real());
  const Wire size = size_of_layer(c);
  if (c.since(kRandomCropVanishes) || Ints{image.dim(1), image.dim(2)} == ints_of(size))
    return c.real();
  require(!c.since(kKeras3),
          "this release of Keras crops in a way of its own at inference. Use CenterCrop there, or "
          "save with a newer Keras");
  return as_given(c, resize_bilinear(cropped_to_ratio(image, size), size, {}));
}

// Between the layer's range of values and 0 to 255.
struct Levels {
  double low;
  double per_level;

  static Levels of(const Call& c) {
    const Setting& range = c["value_range"];
    return {range.at(0).number(), (range.at(1).number() - range.at(0).number()) / 255};
  }
  Wire from(Wire x) const { return (x - low) / per_level; }
  Wire to(Wire levels) const { return levels * per_level + low; }
};

Results lower_auto_contrast(const Call& c) {
  c.ignore("data_format");
  const Wire x = c.real();
  const Wire least = reduce(Op::REDUCE_MIN, x, {1, 2}, true);
  const Wire spread = reduce(Op::REDUCE_MAX, x, {1, 2}, true) - least;
  return select(equal(spread, 0), x, Levels::of(c).to((x - least) * (255 / spread)));
}

Results lower_clahe(const Call& c) {
  const Levels levels = Levels::of(c);
  const Wire y =
      levels.to(equalize_adaptively(levels.from(as_batch(c, c.real())),
                                    c.per_axis("tile_grid_size", 2, 8), c.number("clip_limit", 4)));
  return math::convert(as_given(c, y), c.input().type());
}

}  // namespace

Wire resized(const Call& c, Wire image, Wire size) {
  c.ignore("fill_mode fill_value");
  Wire x = as_batch(c, image);
  if (c.flag("crop_to_aspect_ratio")) x = cropped_to_ratio(x, size);
  if (c.flag("pad_to_aspect_ratio")) x = padded_to_ratio(x, size, c.number("fill_value", 0));
  return as_given(c,
                  resize(x, size, c.text("interpolation method", "bilinear"), c.flag("antialias")));
}

std::vector<Kind> image_layers() {
  return {
      {"Resizing", lower_resizing},
      {"CenterCrop", lower_centre_crop},
      {"RandomCrop", lower_random_crop},
      {"AutoContrast", lower_auto_contrast},
      {"ContrastLimitedAdaptiveHistogramEqualization", lower_clahe},
  };
}

}  // namespace pare::keras
