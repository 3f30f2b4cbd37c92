#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_LINEAR
#define STBI_NO_STDIO
// Its assertions are about damaged files, which it then refuses by itself.
#define STBI_ASSERT(condition)
#include <stb/stb_image.h>

#include <algorithm>
#include <memory>

#include "runtime/base/error.h"
#include "training/data/image_formats.h"

namespace pare {
namespace {

constexpr int kChannels = 3;

// stb fills up a file that is cut short with black, so its reads are watched.
struct Reader {
  std::string_view rest;
  bool ran_out = false;

  static int read(void* self, char* target, int count) {
    auto& reader = *static_cast<Reader*>(self);
    const size_t copied = reader.rest.copy(target, count);
    reader.rest.remove_prefix(copied);
    if (copied == 0) reader.ran_out = true;
    return static_cast<int>(copied);
  }
  static void skip(void* self, int count) {
    std::string_view& rest = static_cast<Reader*>(self)->rest;
    rest.remove_prefix(std::min<size_t>(count, rest.size()));
  }
  static int is_at_end(void* self) { return static_cast<Reader*>(self)->rest.empty() ? 1 : 0; }
};

constexpr stbi_io_callbacks kCallbacks = {Reader::read, Reader::skip, Reader::is_at_end};
constexpr std::string_view kDamaged = "this BMP image is damaged, cut short or compressed";

}  // namespace

Image decode_bmp(const Buffer& file) {
  int width = 0;
  int height = 0;
  Reader header{file.text()};
  require(stbi_info_from_callbacks(&kCallbacks, &header, &width, &height, nullptr) != 0, "{}",
          kDamaged);
  // The height is negative if the top row comes first. A pixel takes at least a bit.
  const int64_t rows = std::abs(int64_t{height});
  require(rows * width / CHAR_BIT <= std::ssize(file.text()), "{}", kDamaged);
  Image image = Image::blank(rows, width, kChannels);
  Reader whole{file.text()};
  const std::unique_ptr<uint8_t, decltype(&stbi_image_free)> pixels(
      stbi_load_from_callbacks(&kCallbacks, &whole, &width, &height, nullptr, kChannels),
      stbi_image_free);
  require(pixels && !whole.ran_out, "{}", kDamaged);
  std::copy_n(pixels.get(), image.pixels.size(), image.pixels.begin());
  return image;
}

}  // namespace pare
