#pragma once

#include <optional>

#include "runtime/base/array.h"

namespace pare {

// How an input holds one image: as a plane of interleaved channels, or as a plane for each channel.
struct PictureLayout {
  int32_t planes;
  int32_t height;
  int32_t width;
  int32_t channels;

  // Absent unless the input is float32 [1, height, width, channels] or [1, channels, height,
  // width].
  static std::optional<PictureLayout> of(const Array& input);
};

// A rectangle of pixels.
struct PictureWindow {
  int32_t top;
  int32_t left;
  int32_t height;
  int32_t width;
};

// The window, scaled bilinearly to the size of the whole image.
Array zoomed(const Array& image, const PictureWindow& window, bool is_mirrored);
// Mixup (Zhang et al., 2018), where `share` is that of `other`. A mean has less contrast than
// either image, which is made up for.
Array blended(const Array& image, const Array& other, float share);
// CutMix (Yun et al., 2019): the image with that window of `other` in place of its own.
Array patched(const Array& image, const Array& other, const PictureWindow& window);

}  // namespace pare
