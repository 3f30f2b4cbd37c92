#pragma once

#include "training/data/image.h"
#include "training/data/preprocessing.h"

namespace pare {

// Turns images and rows of arrays into values for one model input, as `Samples::inputs` gives them.
class InputAdapter {
 public:
  InputAdapter(Tensor input, Preprocessing preprocessing);

  // Whether arrays of this type hold pixels, which need scaling, rather than real values.
  bool takes_as_pixels(DataType type) const;
  // Fails unless it is known what pixel values become.
  void require_pixel_scale() const;

  Array from_image(const Image& image) const;
  Array from_row(const Array& row) const;

 private:
  struct ImageLayout {
    // kDynamic where the model takes any size.
    int height;
    int width;
    int channels;
    bool channels_first = false;
  };

  std::optional<ImageLayout> image_layout() const;
  std::optional<Shape> fitted_shape(const Shape& row) const;
  Array scale_pixels(std::span<const uint8_t> pixels, const Shape& shape) const;
  Array fill_batch(Array sample) const;

  Tensor input_;
  Preprocessing preprocessing_;
  std::optional<ImageLayout> layout_;
};

}  // namespace pare
