#pragma once

#include <cstdint>
#include <vector>

#include "runtime/base/buffer.h"

namespace pare {

// Rows of 8-bit pixels from the top, grey (1 channel) or RGB (3).
struct Image {
  int height = 0;
  int width = 0;
  int channels = 0;
  std::vector<uint8_t> pixels;

  // A black image. Fails for an empty or absurdly large one.
  static Image blank(int64_t height, int64_t width, int channels);

  size_t offset(int y, int x = 0) const { return (static_cast<size_t>(y) * width + x) * channels; }
};

// Whether the file starts as a JPEG, PNG or BMP file does.
bool is_image(const Buffer& file);
// Turns the image upright as its EXIF data asks, and drops alpha. Fails if the file is damaged.
Image decode_image(const Buffer& file);

// The central part with the proportions of `height` x `width`, resized to that with an
// antialiased bilinear filter. The part is the largest that fits, times `share`; with a share of 0
// the whole image is stretched.
Image crop_and_resize(const Image& image, int height, int width, float share);
// Grey to RGB, or RGB to its BT.601 luma.
Image with_channels(Image image, int channels);

}  // namespace pare
