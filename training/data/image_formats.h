#pragma once

#include "training/data/image.h"

// The decoders behind `decode_image`.
namespace pare {

Image decode_jpeg(const Buffer& file);
Image decode_png(const Buffer& file);
Image decode_bmp(const Buffer& file);

// Applies the orientation in `exif`, which starts at its TIFF header. Damaged data is ignored, as
// viewers ignore it.
Image turned_upright(Image image, const Buffer& exif);

}  // namespace pare
