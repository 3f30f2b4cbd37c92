#include "runtime/base/file.h"

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "runtime/base/error.h"
#include "runtime/base/system.h"

namespace pare {
namespace {

namespace fs = std::filesystem;

// Paths are UTF-8 on Windows too.
fs::path path_of(const std::string& path) { return std::u8string(path.begin(), path.end()); }

}  // namespace

size_t size_of_input(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path_of(path), error);
  if (error) fail("cannot open: {}. Check the path", error.message());
  require(!fs::is_directory(status), "this is a folder. Name a file");
  require(fs::is_regular_file(status), "this is not a regular file. Save the data to a file first");
  const size_t size = fs::file_size(path_of(path), error);
  require(!error, "{}", kFileChanged);
  require(size > 0, "the file is empty. Export or download it again");
  return size;
}

Buffer read_file(const std::string& path, size_t most_bytes) {
  std::error_code ignored;
  const fs::file_time_type written = fs::last_write_time(path_of(path), ignored);
  const size_t size = size_of_input(path);
  require(size <= most_bytes, "it has {} bytes, and the limit is {}", size, most_bytes);
  std::ifstream file(path_of(path), std::ios::binary);
  if (!file) fail("cannot open: {}. Check the path", std::generic_category().message(errno));
  AlignedBytes bytes(size);
  advise_huge_pages(bytes.data(), size);
  populate_pages(bytes.data(), size);
  file.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(size));
  if (file.bad()) fail("cannot read: {}", std::generic_category().message(errno));
  const bool is_whole = file && file.peek() == std::ifstream::traits_type::eof();
  require(is_whole && fs::last_write_time(path_of(path), ignored) == written, "{}", kFileChanged);
  return std::move(bytes).freeze();
}

}  // namespace pare
