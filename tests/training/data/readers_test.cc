#include "tests/support/catch.h"
#include "training/data/image_formats.h"
#include "training/data/labels.h"
#include "training/data/npy.h"

namespace pare::testing {
namespace {

using namespace std::string_literals;

Buffer file_of(std::string bytes) { return Buffer::adopt(std::move(bytes)); }

TEST_CASE("a big-endian array in column order comes out in rows") {
  const std::string header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n";
  const std::string start = "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header;
  const NpyFile array(file_of(start + "\0\1\0\4\0\2\0\5\0\3\1\0"s));
  CHECK(array.all().to_vector<int32_t>() == std::vector{1, 2, 3, 4, 5, 256});
  CHECK(array.row(1).to_vector<int32_t>() == std::vector{4, 5, 256});
  CHECK_THROWS_AS(NpyFile(file_of(start + "\0\1"s)), Error);
}

TEST_CASE("labels follow their files, however the table is saved") {
  const std::string table = GENERATE("b.png 0\na.png 1\n"s,
                                     "\xEF\xBB\xBF"
                                     "file;label\r\n\"b.png\";0\r\n\"a.png\";1\r\n"s,
                                     ",file,class\n0,b.png,cat\n1,a.png,dog\n"s);
  CAPTURE(table);
  CHECK(parse_labels(file_of(table), 2, {"/absent", {"a.png", "b.png"}}).indices ==
        std::vector{1, 0});
}

TEST_CASE("a BMP file is read from its bottom row up, and refused if it is cut short") {
  const std::vector<int32_t> header = {62, 0, 54, 40, 1, 2, 1 + (24 << 16), 0, 0, 0, 0, 0, 0};
  // Blue, green and red, and a byte of padding.
  const std::string file = "BM" + std::string(Buffer::adopt(header).text()) + "\1\2\3\0\4\5\6\0"s;
  CHECK(decode_bmp(file_of(file)).pixels == std::vector<uint8_t>{6, 5, 4, 3, 2, 1});
  CHECK_THROWS_WITH(decode_bmp(file_of(file.substr(0, file.size() - 2))), contains("truncated"));
}

TEST_CASE("EXIF orientation 6 turns an image clockwise, and damaged data is ignored") {
  const Image lying{1, 2, 1, {7, 9}};
  const std::string exif = "MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0\0\0\0\0"s;
  const Image upright = turned_upright(lying, file_of(exif));
  CHECK(upright.height == 2);
  CHECK(upright.pixels == std::vector<uint8_t>{7, 9});
  CHECK(turned_upright(lying, file_of(exif.substr(0, 12))).height == 1);
}

}  // namespace
}  // namespace pare::testing
