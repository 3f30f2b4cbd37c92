#include "tools/commands/model_output.h"

#include <filesystem>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "tools/commands/output_files.h"

namespace pare {
namespace {

namespace fs = std::filesystem;

// The first line of both files. A header without it is not ours to replace.
constexpr std::string_view kMark = "/* A TensorFlow Lite model, written by Pare. Do not edit. */";
// The text is six times as large, and compilers need a hundred bytes of memory for each element.
constexpr size_t kMostArrayBytes = 256 << 20;
// What TFLite Micro and the buffers within the file need.
constexpr int kAlignment = 16;

// Unlike std::filesystem's, also of a name that is nothing else.
std::string ending_of(const std::string& path) {
  const std::string name = fs::path(path).filename();
  const size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : name.substr(dot);
}

std::string without_ending(const std::string& path) {
  return path.substr(0, path.size() - ending_of(path).size());
}

// The prefix keeps it from being a keyword, reserved or a number. Letters outside ASCII are spelled
// in hexadecimal, so that two models with such names still link together.
std::string array_name(const std::string& path) {
  constexpr unsigned char kLastOfAscii = 0x7F;
  std::string name = "g_";
  for (const unsigned char letter : fs::path(without_ending(path)).filename().string() + "_data") {
    if (letter > kLastOfAscii) {
      name += fmt::format("{:02x}", letter);
    } else if (std::isalnum(letter)) {
      name += static_cast<char>(letter);
    } else if (name.back() != '_') {
      name += '_';
    }
  }
  return name;
}

// It depends on the name alone, so it is never out of step with its source.
std::string header_text(const std::string& name) {
  return fmt::format(R"({0}
#pragma once

#ifdef __cplusplus
extern "C" {{
#endif

extern const unsigned char {1}[];
extern const unsigned int {1}_size;

#ifdef __cplusplus
}}
#endif
)",
                     kMark, name);
}

std::string elements_of(const Buffer& file) {
  constexpr size_t kPerLine = 16;
  constexpr const char* kDigits = "0123456789abcdef";
  const std::string blank = " 0x00,";
  const size_t count = file.size();
  std::string text(count * blank.size() + (count + kPerLine - 1) / kPerLine, '\n');
  const unsigned char* bytes = file.as<unsigned char>().data();
  char* at = text.data();
  for (size_t i = 0; i < count; ++i, at += blank.size() + (i % kPerLine == 0)) {
    blank.copy(at, blank.size());
    at[3] = kDigits[bytes[i] >> 4];
    at[4] = kDigits[bytes[i] & 0xF];
  }
  return text;
}

// It does not include the header, since #include cannot spell every file name.
void write_source(const std::string& path, const Buffer& file) {
  const std::string name = array_name(path);
  const std::string start = fmt::format(R"({0}
#ifdef __cplusplus
extern "C" {{
#else
#include <stdalign.h>
#endif

alignas({2}) extern const unsigned char {1}[{3}];
extern const unsigned int {1}_size;

const unsigned int {1}_size = {3};
alignas({2}) const unsigned char {1}[{3}] = {{
)",
                                        kMark, name, kAlignment, file.size());
  write_file(path, {start, elements_of(file), "};\n\n#ifdef __cplusplus\n}\n#endif\n"});
}

}  // namespace

std::optional<std::string> header_beside(const std::string& path) {
  const std::string ending = lowercase(ending_of(path));
  if (!is_one_of(ending, ".c .cc .cpp .cxx")) return std::nullopt;
  return without_ending(path) + ".h";
}

void require_model_path(const std::string& path) {
  const std::string ending = lowercase(ending_of(path));
  require(!is_one_of(ending, ".h .hh .hpp"),
          "{}: a header cannot hold the model. Give {}.cc, and the header is written beside it",
          path, without_ending(path));
  const std::optional<std::string> header = header_beside(path);
  if (!header || is_stream(path)) return;
  require_writable(*header);
  std::error_code ignored;
  const bool is_ours = !fs::exists(*header, ignored) || has_at(*header, 0, kMark);
  require(is_ours && !is_same_file(*header, path),
          "{}: the header of {} would replace this file, which Pare did not write. Remove it, or "
          "choose another name",
          *header, path);
}

void write_model(const std::string& path, const Buffer& file) {
  const std::optional<std::string> header = header_beside(path);
  if (!header) return write_file(path, {file.text()});
  require(file.size() <= kMostArrayBytes,
          "{}: a C array may have {} MiB, and the model is larger. Write a .tflite file", path,
          kMostArrayBytes >> 20);
  if (is_stream(path)) return write_source(path, file);
  require_model_path(path);  // again, since the work may have taken hours
  std::error_code ignored;
  const bool had_header = fs::exists(*header, ignored);
  write_file(*header, {header_text(array_name(path))});
  try {
    write_source(path, file);
  } catch (...) {
    if (!had_header) fs::remove(fs::canonical(*header, ignored), ignored);
    throw;
  }
}

}  // namespace pare
