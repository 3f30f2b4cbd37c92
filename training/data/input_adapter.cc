#include "training/data/input_adapter.h"

#include <algorithm>
#include <cmath>

#include "runtime/base/log.h"

namespace pare {
namespace {

bool is_channel_count(int size) { return size == 1 || size == 3; }

// [H, W], or [H, W, C] with 1, 3 or 4 channels. A narrow [H, W] is rather one row of a picture.
bool is_picture(const Shape& row) {
  constexpr int kRgba = 4;
  if (row.size() == 2) return row[1] > kRgba;
  return row.size() == 3 && (is_channel_count(row[2]) || row[2] == kRgba);
}

// Alpha is dropped.
Image as_image(const Shape& shape, const std::vector<float>& pixels) {
  const int stored = shape.size() == 3 ? shape[2] : 1;
  Image image = Image::blank(shape[0], shape[1], std::min(stored, 3));
  for (size_t i = 0; i < image.pixels.size(); ++i)
    image.pixels[i] = std::lround(pixels[i / image.channels * stored + i % image.channels]);
  return image;
}

// Whether the steps of an int8 input span one of the ranges that pixels are usually scaled to.
bool spans_usual_range(float low, float high) {
  // Calibration may have clipped a little, or seen no pure black or white.
  constexpr float kSlack = 0.05F;
  constexpr auto kUsual = std::to_array<ValueRange>({{0, 1}, {-1, 1}, {0, 255}, {-128, 127}});
  return std::ranges::any_of(kUsual, [&](const ValueRange& usual) {
    return std::abs(low - usual.first) + std::abs(high - usual.second) <=
           kSlack * (usual.second - usual.first);
  });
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

bool InputAdapter::takes_any_size() const {
  return layout_ && (layout_->height == kDynamic || layout_->width == kDynamic);
}

InputAdapter InputAdapter::with_size_of(const Image& image) const {
  InputAdapter fixed = *this;
  if (!fixed.layout_) return fixed;
  if (fixed.layout_->height == kDynamic) fixed.layout_->height = image.height;
  if (fixed.layout_->width == kDynamic) fixed.layout_->width = image.width;
  return fixed;
}

void InputAdapter::require_samples(const Shape& array) const {
  require(!array.empty() && array[0] > 0, "it holds no samples. Its first axis must count them");
  const Shape row(array.begin() + 1, array.end());
  if (fits(row)) return;
  // One picture in planes would pass for three grey ones.
  const bool is_one_sample = array[0] > 1 && fits(array);
  if (is_one_sample || !layout_ || !is_picture(row)) fail_to_fit(row);
}

void InputAdapter::fail_to_fit(const Shape& row) const {
  fail("a sample has shape {}, but input '{}' takes {}. The array's first axis must count samples",
       to_string(row), input_.name, to_string(input_.signature()));
}

void InputAdapter::require_pixel_scale() const {
  const size_t channels = layout_ ? layout_->channels : 1;
  for (const size_t given : {preprocessing_.mean.size(), preprocessing_.std.size()}) {
    require(given <= 1 || given == channels,
            "--mean and --std take one value or one per channel, and input '{}' has {} channel(s)",
            input_.name, channels);
  }
  if (preprocessing_.scales_pixels() || !takes_reals()) return;
  // A uint8 input takes pixels as they are: its scale and zero point are the preprocessing.
  require(input_.type == DataType::kUInt8 || (input_.type == DataType::kInt8 &&
                                              spans_usual_range(value_of(0, 0), value_of(255, 0))),
          "it holds pixels from 0 to 255, and the model does not say what they should become. Give "
          "--range=-1,1 or --range=0,1 or --range=0,255, or --mean and --std, as in training");
  log_info("no --range is given, so pixels become {:.3g} to {:.3g}, the whole range of input '{}'",
           value_of(0, 0), value_of(255, 0), input_.name);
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

float InputAdapter::value_of(float pixel, size_t channel) const {
  if (preprocessing_.scales_pixels() || !input_.is_quantized())
    return preprocessing_.value_of(pixel, channel);
  const auto lowest = range_of(input_.type).min - input_.quantization.zero_point();
  return input_.quantization.scale() * (pixel + static_cast<float>(lowest));
}

template <typename Pixel>
Array InputAdapter::scale_pixels(std::span<const Pixel> pixels, const Shape& shape) const {
  const size_t channels = layout_ ? layout_->channels : 1;
  const size_t run = layout_ && layout_->channels_first ? pixels.size() / channels : 1;
  const bool swap = channels == 3 && preprocessing_.bgr;
  std::vector<std::array<float, 256>> tables(channels);
  for (size_t channel = 0; channel < channels; ++channel) {
    for (int pixel = 0; pixel < 256; ++pixel)
      tables[channel][pixel] = value_of(static_cast<float>(pixel), channel);
  }
  std::vector<float> values(pixels.size());
  for (size_t start = 0; start < pixels.size(); start += channels * run) {
    for (size_t channel = 0; channel < channels; ++channel) {
      const Pixel* source = &pixels[start + (swap ? 2 - channel : channel) * run];
      float* target = &values[start + channel * run];
      for (size_t i = 0; i < run; ++i) {
        if constexpr (std::is_same_v<Pixel, uint8_t>) {
          target[i] = tables[channel][source[i]];
        } else {
          target[i] = value_of(source[i], channel);
        }
      }
    }
  }
  const Array real = Array::of(shape, std::move(values));
  return takes_reals() ? real : real.cast(input_.type);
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
  return fill_batch(
      scale_pixels<uint8_t>(fitted.pixels, fitted_shape(shape).value_or(input_.shape)));
}

Array InputAdapter::from_pixels(const Array& row, float gain) const {
  const std::optional<Shape> shape = fitted_shape(row.shape);
  if (shape && row.type == DataType::kUInt8)
    return fill_batch(scale_pixels(row.as<uint8_t>(), *shape));
  std::vector<float> pixels = row.to_vector<float>();
  for (float& pixel : pixels) {
    pixel *= gain;
    require(std::isfinite(pixel), "it holds NaN or infinity. Mend or remove this sample");
    require(pixel > -0.5F && pixel < 255.5F,
            "it holds {}, but the other samples hold pixels. Mend or remove this sample",
            pixel / gain);
  }
  if (shape) return fill_batch(scale_pixels<float>(pixels, *shape));
  if (!layout_ || !is_picture(row.shape)) fail_to_fit(row.shape);
  return from_image(as_image(row.shape, pixels));
}

Array InputAdapter::from_values(const Array& row) const {
  const std::optional<Shape> shape = fitted_shape(row.shape);
  if (!shape) fail_to_fit(row.shape);
  Array values = {row.type, *shape, row.data};
  if (!is_float(row.type)) {
    values = fit_to_input(values, input_);
    return fill_batch(input_.is_quantized() ? dequantize(values, input_.quantization) : values);
  }
  require_float32_tells_apart(values);
  values = takes_reals() ? values.cast(DataType::kFloat32) : fit_to_input(values, input_);
  require(std::ranges::all_of(values.as<float>(), [](float value) { return std::isfinite(value); }),
          "it holds NaN or infinity. Mend or remove this sample");
  return fill_batch(values);
}

}  // namespace pare
