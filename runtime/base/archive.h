#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/buffer.h"

// Zip and gzip files. This is in the library pare_files, which only the tool links.
namespace pare {

struct ZipMember {
  std::string name;
  // A part of the zip file.
  Buffer stored;
  bool deflated = false;
  uint32_t checksum = 0;

  // Unpacks it into memory. Fails if the checksum does not match.
  Buffer contents() const;
};

bool is_gzip(const Buffer& file);
bool is_zip(const Buffer& file);
// The members of a zip file, such as an .npz file.
std::vector<ZipMember> list_zip(const Buffer& file);
// The reverse, from each member's name and bytes.
std::string make_zip(const std::map<std::string, std::string>& members);
// The same, but the members are not compressed.
std::string make_stored_zip(const std::map<std::string, std::string>& members);

// Unpacks a file from its start, and no further than it is asked to. So a small file that unpacks
// to something huge, or to something else than was hoped for, can be refused early.
class Unpacker {
 public:
  static Unpacker of_gzip(const Buffer& file);
  static Unpacker of(const ZipMember& member);

  // The first megabyte, or all if there is less.
  const Buffer& lead() const { return piece_; }

  // Each of these uses the unpacker up, and fails if the data is damaged.
  Buffer to_memory(size_t most_bytes) &&;
  // Into a nameless temporary file, which is mapped, so a data set may be larger than memory and
  // can still be read in any order. Fails at once if the disk has no room for `bytes`, and as soon
  // as there are more. What is not compressed stays where it is.
  Buffer to_disk(size_t bytes) &&;

 private:
  class Inflater;

  Unpacker(Buffer packed, std::shared_ptr<Inflater> inflater, std::optional<uint32_t> checksum);
  // Leaves `piece_` empty at the end.
  void advance();

  Buffer packed_;
  // Null if the data is not compressed.
  std::shared_ptr<Inflater> inflater_;
  // A zip member's. A gzip file holds its own, which zlib checks.
  std::optional<uint32_t> checksum_;
  uint32_t sum_so_far_ = 0;
  size_t position_ = 0;
  Buffer piece_;
};

}  // namespace pare
