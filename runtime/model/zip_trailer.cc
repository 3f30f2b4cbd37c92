#include "runtime/model/zip_trailer.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

namespace pare {
namespace {

constexpr std::string_view kEndMagic = "PK\x05\x06";
constexpr std::string_view kEntryMagic = "PK\x01\x02";
constexpr size_t kEndBytes = 22;
constexpr size_t kEntryBytes = 46;
constexpr size_t kLongestComment = UINT16_MAX;

template <typename T>
T read_at(std::string_view bytes, size_t position) {
  T value;
  std::memcpy(&value, bytes.data() + position, sizeof value);
  return value;
}

struct Directory {
  // Positions of the 32-bit fields that hold offsets.
  std::vector<size_t> offset_fields;
  // The first member's offset as recorded, and where it really is.
  uint32_t first_offset = 0;
  size_t first_position = 0;
};

std::optional<Directory> find_directory(std::string_view file) {
  const size_t earliest = file.size() - std::min(file.size(), kEndBytes + kLongestComment);
  const size_t found = file.substr(earliest).rfind(kEndMagic);
  if (found == std::string_view::npos) return std::nullopt;
  const size_t end = earliest + found;
  if (end + kEndBytes > file.size() ||
      end + kEndBytes + read_at<uint16_t>(file, end + 20) != file.size()) {
    return std::nullopt;
  }
  const auto directory_size = read_at<uint32_t>(file, end + 12);
  const auto directory_offset = read_at<uint32_t>(file, end + 16);
  if (directory_size > end) return std::nullopt;

  Directory directory{.offset_fields = {end + 16}, .first_offset = directory_offset};
  const size_t start = end - directory_size;
  for (size_t entry = start; entry < end;) {
    if (entry + kEntryBytes > end || !file.substr(entry).starts_with(kEntryMagic))
      return std::nullopt;
    directory.offset_fields.push_back(entry + 42);
    directory.first_offset = std::min(directory.first_offset, read_at<uint32_t>(file, entry + 42));
    entry += kEntryBytes + read_at<uint16_t>(file, entry + 28) +
             read_at<uint16_t>(file, entry + 30) + read_at<uint16_t>(file, entry + 32);
  }
  const size_t members_size = directory_offset - directory.first_offset;
  if (members_size > start) return std::nullopt;
  directory.first_position = start - members_size;
  return directory;
}

Buffer copy_archive(std::string_view file, size_t new_first_offset) {
  const std::optional<Directory> directory = find_directory(file);
  if (!directory) return {};
  std::string archive(file.substr(directory->first_position));
  for (const size_t field : directory->offset_fields) {
    const auto offset = static_cast<uint32_t>(read_at<uint32_t>(file, field) -
                                              directory->first_offset + new_first_offset);
    std::memcpy(archive.data() + (field - directory->first_position), &offset, sizeof offset);
  }
  return Buffer::adopt(std::move(archive));
}

}  // namespace

Buffer zip_trailer(const Buffer& file) { return copy_archive(file.text(), 0); }

Buffer relocate_zip(const Buffer& archive, size_t position) {
  return copy_archive(archive.text(), position);
}

}  // namespace pare
