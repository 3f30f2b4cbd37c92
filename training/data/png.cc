#include <png.h>

#include "runtime/base/error.h"
#include "training/data/image_formats.h"

namespace pare {
namespace {

// libpng reports errors by longjmp, so all that needs a destructor lives here, outside `read`.
class PngReader {
 public:
  // With `keeps_indices`, a palette's indices and grey values are given as they are stored.
  PngReader(const Buffer& file, bool keeps_indices)
      : keeps_indices_(keeps_indices),
        unread_(file.text()),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, stop,
                                    [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) throw std::bad_alloc();
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Image decode() {
    if (!read()) fail("this PNG image is damaged ({})", message_);
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png_, info_, &size, &exif);
    return turned_upright(std::move(image_), Buffer::copy_of(exif, size));
  }

 private:
  [[noreturn]] static void stop(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->message_ = message;
    png_longjmp(png, 1);
  }

  static void supply(png_structp png, png_bytep target, size_t size) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (size > unread.size()) png_error(png, "the file is cut short");
    copy_bytes(target, unread.data(), size);
    unread.remove_prefix(size);
  }

  bool read() {
    if (setjmp(png_jmpbuf(png_)) != 0) return false;
    png_set_read_fn(png_, this, supply);
    png_read_info(png_, info_);
    if (keeps_indices_) {
      require(png_get_bit_depth(png_, info_) <= 8, "a mask must have at most 8 bits per pixel");
      png_set_packing(png_);
    } else {
      png_set_expand(png_);
      png_set_scale_16(png_);
    }
    png_set_strip_alpha(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    image_ = Image::blank(png_get_image_height(png_, info_), png_get_image_width(png_, info_),
                          png_get_channels(png_, info_));
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < image_.height; ++y)
        png_read_row(png_, &image_.pixels[image_.offset(y)], nullptr);
    }
    png_read_end(png_, info_);
    return true;
  }

  bool keeps_indices_;
  std::string_view unread_;
  png_structp png_;
  png_infop info_;
  std::string message_;
  Image image_;
};

}  // namespace

Image decode_png(const Buffer& file) { return PngReader(file, false).decode(); }

Image decode_png_indices(const Buffer& file) {
  require(file.text().starts_with("\x89PNG"),
          "a mask must be a PNG file, which keeps each pixel's class");
  const Image stored = PngReader(file, true).decode();
  Image grey = with_channels(stored, 1);
  require(
      with_channels(grey, stored.channels).pixels == stored.pixels,
      "a mask must hold classes, and this one holds colours. Save it with a palette, or in grey");
  return grey;
}

std::string encode_png(const Image& image) {
  png_image header{
      .version = PNG_IMAGE_VERSION,
      .width = static_cast<png_uint_32>(image.width),
      .height = static_cast<png_uint_32>(image.height),
      .format = static_cast<png_uint_32>(image.channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY)};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::string file(size, 0);
  require(png_image_write_to_memory(&header, file.data(), &size, 0, image.pixels.data(), 0,
                                    nullptr) != 0,
          "cannot encode a picture");
  return file.substr(0, size);
}

}  // namespace pare
