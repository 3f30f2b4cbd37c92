#include "training/data/input_adapter.h"

#include <algorithm>
#include <cmath>

#include "runtime/base/log.h"

namespace pare {
namespace {

bool is_channel_count(int size) { return size == 1 || size == 3; }

// A row of bytes as an image, if it is [H, W], [H, W, 1] or [H, W, 3].
std::optional<Image> as_image(const Array& row) {
  const Shape& shape = row.shape;
  if (shape.size() != 2 && (shape.size() != 3 || !is_channel_count(shape[2]))) return std::nullopt;
  Image image = Image::blank(shape[0], shape[1], shape.size() == 3 ? shape[2] : 1);
  std::ranges::copy(row.as<uint8_t>(), image.pixels.begin());
  return image;
}

std::vector<uint8_t> to_planes(const Image& image) {
  std::vector<uint8_t> planes(image.pixels.size());
  const size_t plane = planes.size() / image.channels;
  for (size_t i = 0; i < planes.size(); ++i)
    planes[i] = image.pixels[i % plane * image.channels + i / plane];
  return planes;
}

}  // namespace

InputAdapter::InputAdapter(Tensor input, Preprocessing preprocessing)
    : input_(std::move(input)), preprocessing_(std::move(preprocessing)), layout_(image_layout()) {}

std::optional<InputAdapter::ImageLayout> InputAdapter::image_layout() const {
  const Shape shape = input_.signature();
  if (shape.size() == 4) {
    if (is_channel_count(shape[3])) return ImageLayout{shape[1], shape[2], shape[3]};
    if (is_channel_count(shape[1])) return ImageLayout{shape[2], shape[3], shape[1], true};
  } else if (shape.size() == 3) {
    if (input_.shape[0] == 1) return ImageLayout{shape[1], shape[2], 1};
    if (is_channel_count(shape[2])) return ImageLayout{shape[0], shape[1], shape[2]};
  } else if (shape.size() == 2 && shape[1] > 1) {
    // A flat input, as of an MNIST perceptron, takes a square image.
    for (const int channels : {1, 3}) {
      const int64_t side = std::lround(std::sqrt(1.0 * shape[1] / channels));
      if (side * side * channels == shape[1])
        return ImageLayout{static_cast<int>(side), static_cast<int>(side), channels};
    }
  }
  return std::nullopt;
}

bool InputAdapter::takes_as_pixels(DataType type) const {
  return type == DataType::kUInt8 && (is_float(input_.type) || input_.is_quantized());
}

void InputAdapter::require_pixel_scale() const {
  const size_t channels = layout_ ? layout_->channels : 1;
  for (const size_t given : {preprocessing_.mean.size(), preprocessing_.std.size()}) {
    require(given <= 1 || given == channels,
            "--mean and --std take one value or one per channel, and input '{}' has {} channel(s)",
            input_.name, channels);
  }
  if (preprocessing_.scales_pixels() || !takes_as_pixels(DataType::kUInt8)) return;
  require(is_8bit(input_.type),
          "it holds pixels from 0 to 255, and the model does not say what they should become. Give "
          "--range=-1,1 or --range=0,1 or --range=0,255, or --mean and --std, as in training");
  log_warning("no --range is given, so pixels span the whole {} range of input '{}'",
              name_of(input_.type), input_.name);
}

std::optional<Shape> InputAdapter::fitted_shape(const Shape& row) const {
  Shape batched = row;
  batched.insert(batched.begin(), 1);
  Tensor single = input_;
  if (single.shape.size() >= 2) single.shape[0] = 1;
  for (const Tensor* input : std::initializer_list<const Tensor*>{&input_, &single}) {
    Shape with_channel = batched;
    with_channel.push_back(1);
    for (const Shape& given : {batched, row, with_channel}) {
      const Shape shape = shape_for_input(given, *input);
      if (are_compatible(shape, input->signature())) return shape;
    }
  }
  if (single.shape.size() == 2 && single.shape[1] == element_count(row)) return single.shape;
  return std::nullopt;
}

Array InputAdapter::scale_pixels(std::span<const uint8_t> pixels, const Shape& shape) const {
  const size_t channels = layout_ ? layout_->channels : 1;
  const size_t run = layout_ && layout_->channels_first ? pixels.size() / channels : 1;
  const bool swap = channels == 3 && preprocessing_.bgr;
  std::vector<std::array<float, 256>> tables(channels);
  for (size_t channel = 0; channel < channels; ++channel) {
    for (int pixel = 0; pixel < 256; ++pixel) {
      tables[channel][pixel] =
          preprocessing_.scales_pixels() || !input_.is_quantized()
              ? preprocessing_.value_of(static_cast<float>(pixel), channel)
              : input_.quantization.scale() * static_cast<float>(pixel + range_of(input_.type).min -
                                                                 input_.quantization.zero_point());
    }
  }
  std::vector<float> values(pixels.size());
  for (size_t start = 0; start < pixels.size(); start += channels * run) {
    for (size_t channel = 0; channel < channels; ++channel) {
      const uint8_t* source = &pixels[start + (swap ? 2 - channel : channel) * run];
      for (size_t i = 0; i < run; ++i)
        values[start + channel * run + i] = tables[channel][source[i]];
    }
  }
  const Array real = Array::of(shape, std::move(values));
  return takes_as_pixels(DataType::kUInt8) ? real : real.cast(input_.type);
}

// A model with a fixed batch size gets the sample in every place.
Array InputAdapter::fill_batch(Array sample) const {
  if (are_compatible(sample.shape, input_.signature())) return sample;
  sample.shape[0] = input_.shape[0];
  std::string bytes;
  bytes.reserve(byte_count(sample.type, sample.shape));
  for (int i = 0; i < sample.shape[0]; ++i) bytes += sample.data.text();
  return {sample.type, sample.shape, Buffer::adopt(std::move(bytes))};
}

Array InputAdapter::from_image(const Image& image) const {
  if (!layout_) {
    fail("input '{}' has shape {}, which is no grey or RGB image. Give an .npy file instead",
         input_.name, to_string(input_.signature()));
  }
  Image fitted = with_channels(
      crop_and_resize(image, layout_->height == kDynamic ? image.height : layout_->height,
                      layout_->width == kDynamic ? image.width : layout_->width,
                      preprocessing_.crop.value_or(1)),
      layout_->channels);
  Shape shape = {fitted.height, fitted.width, fitted.channels};
  if (layout_->channels_first) {
    fitted.pixels = to_planes(fitted);
    std::rotate(shape.begin(), shape.begin() + 2, shape.end());
  } else if (input_.shape.size() == 3 && input_.shape[0] == 1) {
    shape.pop_back();
  }
  return fill_batch(scale_pixels(fitted.pixels, fitted_shape(shape).value_or(input_.shape)));
}

Array InputAdapter::from_row(const Array& row) const {
  const std::optional<Shape> shape = fitted_shape(row.shape);
  if (takes_as_pixels(row.type)) {
    if (shape) return fill_batch(scale_pixels(row.as<uint8_t>(), *shape));
    const std::optional<Image> image = as_image(row);
    if (image && layout_ && image->width > 3) return from_image(*image);
  }
  if (!shape) {
    fail(
        "a sample has shape {}, but input '{}' takes {}. The array's first axis must count samples",
        to_string(row.shape), input_.name, to_string(input_.signature()));
  }
  Array values = {row.type, *shape, row.data};
  if (!is_float(row.type)) {
    values = fit_to_input(values, input_);
    return fill_batch(input_.is_quantized() ? dequantize(values, input_.quantization) : values);
  }
  values = takes_as_pixels(DataType::kUInt8) ? values.cast(DataType::kFloat32)
                                             : fit_to_input(values, input_);
  require(std::ranges::all_of(values.as<float>(), [](float value) { return std::isfinite(value); }),
          "it holds NaN or infinity. Mend or remove this sample");
  return fill_batch(values);
}

}  // namespace pare
