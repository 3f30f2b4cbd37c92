#pragma once

#include "training/data/image.h"
#include "training/data/preprocessing.h"

namespace pare {

// Turns images and rows of arrays into values for one model input, as `Samples::inputs` gives them.
class InputAdapter {
 public:
  InputAdapter(Tensor input, Preprocessing preprocessing);

  const Tensor& input() const { return input_; }
  const Preprocessing& preprocessing() const { return preprocessing_; }
  bool takes_pictures() const { return layout_.has_value(); }
  bool takes_colours() const { return layout_ && layout_->channels == 3; }
  // Whether pictures keep their own height or width.
  bool takes_any_size() const;
  // An adapter that gives every picture the size that this one gives `image`.
  InputAdapter with_size_of(const Image& image) const;
  // Whether the input stands for real numbers, unlike one for tokens.
  bool takes_reals() const { return is_float(input_.type) || input_.is_quantized(); }
  // Whether rows of this shape need no cropping or resizing.
  bool fits(const Shape& row) const { return fitted_shape(row).has_value(); }
  // Fails unless an array of this shape can hold samples, as pixels or as they are.
  void require_samples(const Shape& array) const;
  // Fails unless it is known what pixel values become.
  void require_pixel_scale() const;

  Array from_image(const Image& image) const;
  // A row of any type whose values run from 0 to 255 once they are multiplied by `gain`.
  Array from_pixels(const Array& row, float gain) const;
  // A row that needs no scaling.
  Array from_values(const Array& row) const;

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
  [[noreturn]] void fail_to_fit(const Shape& row) const;
  float value_of(float pixel, size_t channel) const;
  template <typename Pixel>
  Array scale_pixels(std::span<const Pixel> pixels, const Shape& shape) const;
  Array fill_batch(Array sample) const;

  Tensor input_;
  Preprocessing preprocessing_;
  std::optional<ImageLayout> layout_;
};

}  // namespace pare
