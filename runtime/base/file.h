#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "runtime/base/buffer.h"

namespace pare {

// Reading. Errors do not name the file: callers add it as context.

inline constexpr std::string_view kFileChanged =
    "the file was changed while it was being read. Run the command again once it is complete";

// Fails unless `path` is a regular file with something in it. Opening a named pipe would wait.
size_t size_of_input(const std::string& path);

// A copy of a regular file, which nothing that later happens to the file can change.
Buffer read_file(const std::string& path, size_t most_bytes);

// The rest needs Linux, and is in the library pare_files, which only the tool links.

// Maps a regular file read-only, for files that are large or read only in part. The bytes change if
// another program writes to the file, so nothing that was made from them may be handed out before
// `require_inputs_unchanged`. If the file is cut short, reading past its new end raises SIGBUS.
Buffer map_file(const std::string& path);

// Fails, naming the file, if one was written to while it was mapped.
void require_inputs_unchanged();
// Why an address raised SIGBUS, or null if it is in no mapped file. For the signal's handler.
const char* explain_bus_error(const void* address);

// Lets the system drop the pages of a part of a mapped file that has been read. Other memory is
// left as it is.
void release_pages(const Buffer& mapped);

// Differs once a file is written to, replaced or removed.
struct FileStamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified_seconds = 0;
  int64_t modified_nanoseconds = 0;

  static FileStamp of(const std::string& path);
  bool operator==(const FileStamp&) const = default;
};

// Writing. Errors name the file.

// Writes the parts to a temporary name and renames that, so `path` is never left half written. A
// file that is replaced keeps its owner and permissions, and a link to it stays a link. Streams are
// written in place. Fails as `require_inputs_unchanged` does.
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);
// The same, but only the owner may read a new file.
void write_private_file(const std::string& path, std::initializer_list<std::string_view> parts);

// Whether `path` is a pipe, a device or an open descriptor such as /dev/stdout. Nothing can be put
// beside such an output, and it must not be removed.
bool is_stream(const std::string& path);

// Also makes its parents. It may exist already.
void make_folder(const std::string& path);

// Fails as `write_file` would for a missing or read-only folder, before long work is done.
void require_writable(const std::string& path);

// Whether a path that was given to `require_writable` or `write_file` is standard output, which
// then has no room for anything else.
bool is_standard_output_taken();

}  // namespace pare
