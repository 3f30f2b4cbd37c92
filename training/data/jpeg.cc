#include <array>
#include <csetjmp>
#include <cstdio>

// These need <cstdio>, and each other in this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "runtime/base/error.h"
#include "training/data/image_formats.h"

namespace pare {
namespace {

// libjpeg reports errors by longjmp, so all that needs a destructor lives here, outside `read`.
class JpegReader {
 public:
  JpegReader() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = stop;
    errors_.emit_message = [](j_common_ptr info, int level) {
      // Other warnings mean that pixels are missing, and libjpeg would make up grey ones.
      const int code = info->err->msg_code;
      const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                            code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
      if (level < 0 && !harmless) stop(info);
    };
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info_); }

  Image decode(const Buffer& file) {
    if (!read(file)) fail("this JPEG image is damaged or unsupported ({})", message_.data());
    return turned_upright(image_.channels == 4 ? from_cmyk() : std::move(image_), exif_);
  }

 private:
  [[noreturn]] static void stop(j_common_ptr info) {
    auto* reader = static_cast<JpegReader*>(info->client_data);
    info->err->format_message(info, reader->message_.data());
    std::longjmp(reader->on_error_, 1);
  }

  bool read(const Buffer& file) {
    if (setjmp(on_error_) != 0) return false;
    jpeg_create_decompress(&info_);
    jpeg_mem_src(&info_, file.as<unsigned char>().data(), file.size());
    jpeg_save_markers(&info_, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(&info_, TRUE);
    keep_exif();
    require(info_.out_color_space != JCS_UNKNOWN, "this JPEG image is not grey, RGB or CMYK");
    image_ = Image::blank(info_.image_height, info_.image_width, info_.num_components);
    jpeg_start_decompress(&info_);
    for (int y = 0; y < image_.height; ++y) {
      JSAMPROW row = &image_.pixels[image_.offset(y)];
      jpeg_read_scanlines(&info_, &row, 1);
    }
    return true;
  }

  void keep_exif() {
    constexpr std::string_view kLead{"Exif\0\0", 6};
    for (jpeg_saved_marker_ptr marker = info_.marker_list; marker; marker = marker->next) {
      const Buffer data = Buffer::copy_of(marker->data, marker->data_length);
      if (data.text().starts_with(kLead) && exif_.empty())
        exif_ = data.slice(kLead.size(), data.size() - kLead.size());
    }
  }

  // Files hold the inks inverted, as Adobe's programs write them: 255 is no ink.
  Image from_cmyk() const {
    Image rgb = Image::blank(image_.height, image_.width, 3);
    for (size_t i = 0; i < rgb.pixels.size(); ++i) {
      const uint8_t* inks = &image_.pixels[i / 3 * 4];
      rgb.pixels[i] = (inks[i % 3] * inks[3] + 127) / 255;
    }
    return rgb;
  }

  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf on_error_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
  Image image_;
  Buffer exif_;
};

}  // namespace

Image decode_jpeg(const Buffer& file) { return JpegReader().decode(file); }

}  // namespace pare
