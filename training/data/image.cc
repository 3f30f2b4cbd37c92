#include "training/data/image.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "runtime/base/error.h"
#include "training/data/image_formats.h"

namespace pare {
namespace {

using Decoder = Image (*)(const Buffer&);

Decoder decoder_for(const Buffer& file) {
  if (file.text().starts_with("\xFF\xD8\xFF")) return decode_jpeg;
  if (file.text().starts_with("\x89PNG")) return decode_png;
  return file.text().starts_with("BM") ? decode_bmp : nullptr;
}

int exif_orientation(const Buffer& exif) {
  constexpr int kUpright = 1;
  const std::string segment = std::string("Exif\0\0", 6).append(exif.text());
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const uint8_t*>(segment.data()), segment.size()),
      exif_data_unref);
  if (!data) throw std::bad_alloc();
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (!entry || entry->size < sizeof(ExifShort)) return kUpright;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

// The source pixels that make one target pixel along an axis.
struct Taps {
  int first = 0;
  std::vector<float> weights;
};

// A triangle filter that widens when it shrinks, so that every source pixel counts.
std::vector<Taps> taps_for(int start, int size, int target_size) {
  const double step = static_cast<double>(size) / target_size;
  const double radius = std::max(step, 1.0);
  std::vector<Taps> all(target_size);
  for (int i = 0; i < target_size; ++i) {
    const double centre = (i + 0.5) * step;
    const int first = std::max(0, static_cast<int>(std::lround(centre - radius)));
    const int end = std::min(size, static_cast<int>(std::lround(centre + radius)));
    float sum = 0;
    for (int at = first; at < end; ++at) {
      const double weight = std::max(0.0, 1 - std::abs(at + 0.5 - centre) / radius);
      sum += all[i].weights.emplace_back(static_cast<float>(weight));
    }
    for (float& weight : all[i].weights) weight /= sum;
    all[i].first = start + first;
  }
  return all;
}

// Returns the end of what it wrote.
template <ptrdiff_t kChannels>
uint8_t* resize_row(const float* row, const std::vector<Taps>& columns, uint8_t* target) {
  for (const Taps& across : columns) {
    std::array<float, kChannels> sums;
    sums.fill(0.5F);  // rounds the cast below
    const float* values = row + across.first * kChannels;
    for (const float weight : across.weights) {
      for (float& sum : sums) sum += weight * *values++;
    }
    for (const float sum : sums) *target++ = static_cast<uint8_t>(sum);
  }
  return target;
}

}  // namespace

Image Image::blank(int64_t height, int64_t width, int channels) {
  constexpr int64_t kMostPixels = 250'000'000;
  require(height > 0 && width > 0 && height <= kMostPixels / width,
          "an image of {} x {} pixels is empty or too large", width, height);
  return {static_cast<int>(height), static_cast<int>(width), channels,
          std::vector<uint8_t>(height * width * channels)};
}

bool is_image(const Buffer& file) { return decoder_for(file) != nullptr; }

Image decode_image(const Buffer& file) {
  const Decoder decode = decoder_for(file);
  require(decode != nullptr, "this is not a JPEG, PNG or BMP image");
  return decode(file);
}

Image turned_upright(Image image, const Buffer& exif) {
  const int orientation = exif.empty() ? 1 : exif_orientation(exif);
  if (orientation < 2 || orientation > 8) return image;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image upright = Image::blank(transposed ? image.width : image.height,
                               transposed ? image.height : image.width, image.channels);
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const size_t from = image.offset(from_bottom ? image.height - 1 - y : y,
                                       from_right ? image.width - 1 - x : x);
      std::copy_n(&image.pixels[from], image.channels,
                  &upright.pixels[transposed ? upright.offset(x, y) : upright.offset(y, x)]);
    }
  }
  return upright;
}

Image crop_and_resize(const Image& image, int height, int width, float share) {
  Image resized = Image::blank(height, width, image.channels);
  const double zoom = share * std::min(1.0 * image.height / height, 1.0 * image.width / width);
  const auto central_taps = [&](int size, int target) {
    const int kept =
        share == 0 ? size : std::clamp(static_cast<int>(std::lround(target * zoom)), 1, size);
    return taps_for((size - kept) / 2, kept, target);
  };
  const std::vector<Taps> rows = central_taps(image.height, height);
  const std::vector<Taps> columns = central_taps(image.width, width);
  std::vector<float> row(image.offset(1));
  const auto begin = static_cast<ptrdiff_t>(image.offset(0, columns.front().first));
  const ptrdiff_t end =
      (columns.back().first + std::ssize(columns.back().weights)) * image.channels;
  uint8_t* target = resized.pixels.data();
  for (const Taps& down : rows) {
    std::fill(row.begin() + begin, row.begin() + end, 0.0F);
    for (size_t i = 0; i < down.weights.size(); ++i) {
      const uint8_t* source = &image.pixels[image.offset(down.first + static_cast<int>(i))];
      std::transform(source + begin, source + end, &row[begin], &row[begin],
                     [weight = down.weights[i]](uint8_t value, float sum) {
                       return sum + weight * static_cast<float>(value);
                     });
    }
    target = (image.channels == 3 ? resize_row<3> : resize_row<1>)(row.data(), columns, target);
  }
  return resized;
}

Image with_channels(Image image, int channels) {
  if (image.channels == channels) return image;
  Image result = Image::blank(image.height, image.width, channels);
  for (size_t i = 0; i < result.pixels.size(); ++i) {
    if (channels == 3) {
      result.pixels[i] = image.pixels[i / 3];
    } else {
      const uint8_t* rgb = &image.pixels[i * 3];
      result.pixels[i] = (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000;
    }
  }
  return result;
}

}  // namespace pare
