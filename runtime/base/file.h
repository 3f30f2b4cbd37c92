#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "runtime/base/buffer.h"

namespace pare {

// Maps a regular file read-only. Errors do not name the file: callers add it as context.
Buffer map_file(const std::string& path);

// Lets the system drop the pages of a part of a mapped file that has been read.
void release_pages(const Buffer& mapped);

// Writes the parts to a temporary name and renames that, so `path` is never left half written.
void write_file(const std::string& path, std::initializer_list<std::string_view> parts);

// Also makes its parents. It may exist already.
void make_folder(const std::string& path);

// Fails as `write_file` would for a missing or read-only folder, before long work is done.
void require_writable(const std::string& path);

}  // namespace pare
