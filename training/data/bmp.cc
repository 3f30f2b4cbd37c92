// Debian's stb_image is not used. It refuses files with a gap before their pixels, fills up those
// that are cut short, and takes a colour that the palette lacks from memory that nothing wrote.
#include "runtime/base/error.h"
#include "training/data/bytes.h"
#include "training/data/image_formats.h"

namespace pare {
namespace {

constexpr size_t kFileHeaderBytes = 14;
constexpr size_t kInfoHeaderBytes = 40;
constexpr uint32_t kUncompressed = 0;
constexpr uint32_t kBitFields = 3;

// Which bits of a pixel hold red, green and blue.
std::array<uint32_t, 3> colour_masks(const Buffer& file, uint32_t compression, int bits) {
  constexpr size_t kMasks = kFileHeaderBytes + kInfoHeaderBytes;
  if (compression == kBitFields) return read_field<std::array<uint32_t, 3>>(file, kMasks);
  if (bits == 16) return {0x7C00, 0x3E0, 0x1F};
  return {0xFF0000, 0xFF00, 0xFF};
}

uint32_t pixel_at(const uint8_t* row, size_t x, int bits) {
  const uint8_t* first = row + x * bits / 8;
  if (bits < 8) return *first >> (8 - bits - x * bits % 8) & ((1U << bits) - 1);
  uint32_t pixel = 0;
  std::memcpy(&pixel, first, bits / 8);
  return pixel;
}

}  // namespace

Image decode_bmp(const Buffer& file) {
  const size_t header_bytes = read_field<uint32_t>(file, kFileHeaderBytes);
  const int64_t width = read_field<int32_t>(file, 18);
  const int64_t signed_height = read_field<int32_t>(file, 22);  // positive: bottom row first
  const int bits = read_field<uint16_t>(file, 28);
  const auto compression = read_field<uint32_t>(file, 30);
  require(header_bytes >= kInfoHeaderBytes && width > 0 && bits <= 32 &&
              (bits == 24 || std::has_single_bit(static_cast<unsigned>(bits))) &&
              (compression == kUncompressed || compression == kBitFields),
          "this BMP image is damaged, compressed or of the OS/2 kind");
  const size_t row_bytes = (width * bits + 31) / 32 * 4;
  const Buffer rows =
      file.slice(read_field<uint32_t>(file, 10), row_bytes * std::abs(signed_height));
  Image image = Image::blank(std::abs(signed_height), width, 3);
  const std::array<uint32_t, 3> masks = colour_masks(file, compression, bits);
  uint8_t* target = image.pixels.data();
  for (int y = 0; y < image.height; ++y) {
    const uint8_t* row =
        &rows.as<uint8_t>()[(signed_height > 0 ? image.height - 1 - y : y) * row_bytes];
    for (int x = 0; x < image.width; ++x) {
      uint32_t pixel = pixel_at(row, x, bits);
      if (bits <= 8)
        pixel = read_field<uint32_t>(file, kFileHeaderBytes + header_bytes + size_t{4} * pixel);
      for (const uint64_t mask : masks) *target++ = mask == 0 ? 0 : (pixel & mask) * 255 / mask;
    }
  }
  return image;
}

}  // namespace pare
