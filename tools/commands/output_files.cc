#include "tools/commands/output_files.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "tools/commands/model_output.h"

namespace pare {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUnfinishedJUnit =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
    "<testsuite name=\"pare\" tests=\"1\" failures=\"1\">\n"
    "  <testcase classname=\"pare.verify\" name=\"run\">"
    "<failure message=\"The run did not end. Its log says why.\"/></testcase>\n"
    "</testsuite>\n";
constexpr std::string_view kUnfinishedPage =
    "<!DOCTYPE html>\n<meta charset=\"utf-8\">\n<title>No report</title>\n"
    "<p>The run did not end. Its log says why.</p>\n";

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

// Also follows a link to a file that is yet to be written.
fs::path resolved(fs::path path) {
  constexpr int kMostLinks = 40;  // as in Linux
  std::error_code ignored;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, ignored); ++links)
    path = path.parent_path() / fs::read_symlink(path, ignored);
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

bool holds(const std::string& path, Product product) {
  switch (product) {
    case Product::kTflite:
      return has_at(path, 4, "TFL3");
    case Product::kGraphDef:  // it starts with a node, which is its field 1
      return path.ends_with(".pb") && !path.ends_with("saved_model.pb") && has_at(path, 0, "\x0A");
    case Product::kGraphviz:
      return has_at(path, 0, "digraph");
    case Product::kPage:
      return has_at(path, 0, "<!DOCTYPE html>") || has_at(path, 0, "<!doctype html>");
    case Product::kJUnit:
      return has_at(path, 0, "<?xml");
    case Product::kArrays:
      return has_at(path, 1, "NUMPY");
    default:
      return false;
  }
}

// A graph finds its checkpoint, and a checkpoint its other files, without their being named.
bool is_part_of_checkpoint(const fs::path& path) {
  const std::string name = path.filename();
  const bool is_shard =
      name.find("-of-") != std::string::npos &&
      (name.find(".data-") != std::string::npos || name.find(".ckpt") != std::string::npos);
  return is_shard || name == "checkpoint" || name == "saved_model.pb" ||
         name == "saved_model.pbtxt" || name.ends_with(".index") || name.ends_with(".meta") ||
         name.ends_with(".ckpt");
}

bool is_below(const fs::path& file, const fs::path& folder) {
  const fs::path start = resolved(folder / "");
  const fs::path relative = resolved(file).lexically_relative(start);
  return !relative.empty() && *relative.begin() != "..";
}

// The input that the file is, or is a part of.
const std::string* input_of(const std::string& file, const std::vector<std::string>& inputs) {
  const auto found = std::ranges::find_if(inputs, [&](const std::string& input) {
    std::error_code ignored;
    return fs::is_directory(input, ignored) ? is_below(file, input) : is_same_file(file, input);
  });
  return found == inputs.end() ? nullptr : &*found;
}

// Those that the output would write or remove.
std::vector<std::string> files_of(const CommandFiles::Output& output) {
  if (output.product == Product::kArrays) return numbered_arrays(output.path, "out");
  if (const auto header = header_beside(output.path); header && output.product == Product::kTflite)
    return {output.path, *header};
  if (output.product != Product::kLayer) return {output.path};
  std::vector<std::string> files = numbered_arrays(output.path, "out");
  std::ranges::copy(numbered_arrays(output.path, "in"), std::back_inserter(files));
  files.push_back(fs::path(output.path) / "model.tflite");
  return files;
}

}  // namespace

bool has_at(const std::string& path, size_t offset, std::string_view expected) {
  std::string start(offset + expected.size(), '\0');
  if (is_file(path)) std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start.ends_with(expected);
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored) || (!a.empty() && resolved(a) == resolved(b));
}

std::vector<std::string> numbered_arrays(const std::string& folder, const std::string& prefix) {
  std::vector<std::string> files;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string stem = entry.path().stem();
    const bool is_numbered =
        stem.starts_with(prefix) && stem.size() > prefix.size() &&
        stem.find_first_not_of("0123456789", prefix.size()) == std::string::npos;
    if (is_numbered && entry.path().extension() == ".npy") files.push_back(entry.path());
  }
  return files;
}

void CommandFiles::require_safe() const {
  for (const Output& output : outputs) {
    const bool is_folder = output.product == Product::kArrays || output.product == Product::kLayer;
    if (!is_folder) require_writable(output.path);
    if (output.product == Product::kTflite) require_model_path(output.path);
    require(output.product != Product::kGraphDef || !header_beside(output.path),
            "{}: only a .tflite model becomes a C array. Use `pare convert`", output.path);
    for (const std::string& file : files_of(output)) {
      for (const Output& other : outputs) {
        require(other.flag == output.flag || is_stream(file) || !is_same_file(file, other.path),
                "{}: both {} and {} would write it. Give each a path of its own", file, output.flag,
                other.flag);
      }
      if (!is_file(file) || is_stream(file) || holds(file, output.product)) continue;
      const std::string* input = input_of(file, inputs);
      require(!input && !is_part_of_checkpoint(resolved(file)),
              "{}: {} would replace {}. Choose another path for the output", file, output.flag,
              input ? "this input with something else" : "this part of a checkpoint or SavedModel");
    }
  }
}

void CommandFiles::void_reports() const {
  for (const Output& output : outputs) {
    const bool is_report = output.product == Product::kPage || output.product == Product::kJUnit;
    const auto is_this = [&](const std::string& input) { return is_same_file(input, output.path); };
    if (!is_report || is_stream(output.path) || !holds(output.path, output.product) ||
        std::ranges::any_of(inputs, is_this))
      continue;
    write_file(output.path,
               {output.product == Product::kPage ? kUnfinishedPage : kUnfinishedJUnit});
  }
}

}  // namespace pare
