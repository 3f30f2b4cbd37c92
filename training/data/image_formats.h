#pragma once

#include <string>

#include "training/data/image.h"

// The decoders behind `decode_image`.
namespace pare {

Image decode_jpeg(const Buffer& file);
Image decode_png(const Buffer& file);
Image decode_bmp(const Buffer& file);

// One channel of classes: a palette's indices, or grey values.
Image decode_png_indices(const Buffer& file);
std::string encode_png(const Image& image);

// Applies the orientation in `exif`, which starts at its TIFF header. Damaged data is ignored, as
// viewers ignore it.
Image turned_upright(Image image, const Buffer& exif);

}  // namespace pare
