#include "tools/report/output.h"

#include "tests/support/catch.h"

namespace pare::testing {
namespace {

TEST_CASE("a name can neither steer the terminal nor add a line") {
  const std::string shown = printable("a\x1b[2J\nb\xff");
  CHECK(shown.find_first_of("\x1b\n\xff") == std::string::npos);
  CHECK_THAT(shown, contains("[2J"));
  CHECK(printable("café/層") == "café/層");
}

TEST_CASE("a name stays text in a page") {
  const std::string shown = markup_text("<b class=\"x\">&");
  CHECK(shown.find_first_of("<>\"") == std::string::npos);
  CHECK_THAT(shown, contains("&#38;"));
}

TEST_CASE("sizes, shares and paths are worded for people") {
  CHECK(format_bytes(1'900'000) == "1.90 MB");
  CHECK(format_percent(0.794) == "79.4%");
  CHECK(share_of(1, 0) == 0);
  CHECK(file_name("/home/someone/model.tflite") == "model.tflite");
}

}  // namespace
}  // namespace pare::testing
