#pragma once

#include <array>
#include <string_view>

#include "graph/ops.h"

// TensorFlow's ways to resize a batch of images. `size` holds the new height and width. All but
// `resize_nearest` give floats.
namespace pare {

struct Sampling {
  bool align_corners = false;
  bool half_pixel_centers = true;
};

Wire resize_bilinear(Wire x, Wire size, Sampling sampling);
Wire resize_nearest(Wire x, Wire size, Sampling sampling);
// The rest need both sizes known.
Wire resize_area(Wire x, Wire size, Sampling sampling);
Wire resize_bicubic(Wire x, Wire size, Sampling sampling);
// `kernel` is one of TensorFlow's names, such as "lanczos3". With `antialias`, it widens when the
// image shrinks. Pairs are height, width.
Wire scale_and_translate(Wire x, Wire size, std::array<float, 2> scale,
                         std::array<float, 2> translation, std::string_view kernel, bool antialias);

// tf.image.resize, with its names for `method`.
Wire resize(Wire x, Wire size, std::string_view method, bool antialias);

}  // namespace pare
