#include "training/data/labels.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "training/data/archive.h"
#include "training/data/image_folder.h"
#include "training/data/npy.h"
#include "training/data/plain_text.h"

namespace pare {
namespace {

constexpr std::string_view kSeparators = " \t,;|";

std::optional<int32_t> as_class(double value) {
  const bool whole = value == std::floor(value) && std::abs(value) <= INT32_MAX / 2.0;
  return whole ? std::optional(static_cast<int32_t>(value)) : std::nullopt;
}

// Spreadsheets and numpy.savetxt write whole numbers as "3.0" or "3.0e+00".
std::optional<int32_t> parse_class(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  // "1.000" is a thousand in much of the world.
  const size_t point = text.find('.');
  if (point != std::string_view::npos && text.size() - point == 4 && text[0] != '0')
    return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? as_class(value) : std::nullopt;
}

std::vector<int32_t> labels_from_array(const NpyFile& file) {
  require(!file.shape().empty(), "it holds one number, not one for each sample");
  std::vector<int32_t> labels;
  for (int32_t i = 0; i < file.shape()[0]; ++i) {
    const std::vector<double> row = file.row(i).to_vector<double>();
    const bool one_hot = row.size() > 1 && std::ranges::count(row, 1.0) == 1 &&
                         std::ranges::count(row, 0.0) == std::ssize(row) - 1;
    std::optional<int32_t> label;
    if (one_hot) label = static_cast<int32_t>(std::ranges::find(row, 1.0) - row.begin());
    if (row.size() == 1) label = as_class(row[0]);
    if (!label) fail("row {} is neither a class index nor a one-hot vector", i);
    labels.push_back(*label);
  }
  return labels;
}

std::string_view strip(std::string_view text, std::string_view characters) {
  const size_t first = text.find_first_not_of(characters);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(characters) + 1 - first);
}

std::string_view unquoted(std::string_view field) { return strip(field, " \t\"'"); }

// The class index in what follows a file name. The separator before the number is the one that
// must end it, so that "a.jpg;1,5" is not class 1.
std::optional<int32_t> class_after_name(std::string_view rest) {
  const size_t start = rest.find_first_not_of(kSeparators);
  if (start == std::string_view::npos) return std::nullopt;
  const std::string_view gap = rest.substr(0, start);
  const std::string_view mark = strip(gap, " \t");
  if (mark.size() > 1) return std::nullopt;  // an empty column
  const std::string_view ends = !mark.empty() ? mark : " \t";
  rest.remove_prefix(start);
  return parse_class(unquoted(rest.substr(0, rest.find_first_of(ends))));
}

struct Line {
  size_t number;
  std::string text;
};

// Without blank lines, rows of empty cells and comments.
std::vector<Line> content_lines(const Buffer& file) {
  std::vector<Line> lines;
  size_t number = 0;
  for (const std::string& line : split(decode_text(file), '\n')) {
    ++number;
    const std::string_view text = strip(line, " \t,;|");
    if (!strip(text, " \t,;|\"").empty() && !text.starts_with("# "))
      lines.push_back({number, std::string(text)});
  }
  return lines;
}

std::vector<int32_t> labels_for_rows(const std::vector<Line>& lines) {
  std::vector<int32_t> labels;
  for (const Line& line : lines) {
    const std::optional<int32_t> label = parse_class(unquoted(line.text));
    if (label) labels.push_back(*label);
    const bool is_heading = labels.empty() && &line != &lines.back();
    require(label || is_heading,
            "line {}: '{}' is not a class index. For an array, give one whole number per line",
            line.number, line.text);
  }
  return labels;
}

// Finds files by their path, by a longer or shorter one with the same end, or without extension.
class FileIndex {
 public:
  static constexpr size_t kAmbiguous = SIZE_MAX;

  explicit FileIndex(const std::vector<std::string>& files) {
    for (size_t i = 0; i < files.size(); ++i) {
      exact_[files[i]] = i;
      for (const std::string& tail : tails(folded(files[i]))) {
        for (const std::string& key : {tail, tail.substr(0, tail.rfind('.'))}) {
          size_t& found = loose_.try_emplace(key, i).first->second;
          if (found != i) found = kAmbiguous;
        }
      }
      whole_[folded(files[i])] = loose_[folded(files[i])];
    }
  }

  std::optional<size_t> find(std::string name) const {
    std::ranges::replace(name, '\\', '/');
    for (const std::string& tail : tails(name)) {
      if (exact_.contains(tail)) return exact_.at(tail);
      const auto& index = tail.size() == name.size() ? loose_ : whole_;
      if (const auto found = index.find(folded(tail)); found != index.end()) return found->second;
    }
    return std::nullopt;
  }

 private:
  // "a/b/c", "b/c" and "c".
  static std::vector<std::string> tails(const std::string& path) {
    std::vector<std::string> all = {path};
    for (size_t at = path.find('/'); at != std::string::npos; at = path.find('/', at + 1))
      all.push_back(path.substr(at + 1));
    return all;
  }

  std::map<std::string, size_t> exact_;
  std::map<std::string, size_t> loose_;
  std::map<std::string, size_t> whole_;
};

struct Row {
  std::string name;
  // Nothing if the name looks like an image's, but the folder has no such file.
  std::optional<size_t> file;
  std::optional<int32_t> label;
};

// Names may hold separators, so each one is tried as the end of the name, the last one first.
std::optional<Row> parse_row(std::string_view line, const FileIndex& index) {
  constexpr size_t kLongestPath = 4096;
  std::optional<Row> best;
  for (size_t end = std::min(line.size(), kLongestPath); end > 0; --end) {
    if (end < line.size() && kSeparators.find(line[end]) == std::string_view::npos) continue;
    Row row{.name = std::string(unquoted(line.substr(0, end)))};
    row.file = index.find(row.name);
    if (!row.file && !has_image_extension(row.name)) continue;
    row.label = class_after_name(line.substr(end));
    if (row.file && row.label) return row;
    if (!best || !best->file) best = row;
  }
  return best;
}

std::vector<int32_t> labels_for_files(const std::vector<Line>& lines,
                                      const std::vector<std::string>& files) {
  const FileIndex index(files);
  std::vector<std::optional<int32_t>> found(files.size());
  std::vector<std::string> absent;
  bool in_heading = true;
  for (const Line& line : lines) {
    const std::optional<Row> row = parse_row(line.text, index);
    if ((!row || !row->file) && line.text.starts_with('#')) continue;
    if (!row && in_heading && &line != &lines.back()) continue;
    in_heading = false;
    if (!row || !row->label) {
      fail(
          "line {}: '{}' is not an image's file name followed by a class index. Write lines such "
          "as '{} 3'",
          line.number, line.text, files[0]);
    }
    if (!row->file) {
      absent.push_back(fmt::format("'{}' (line {})", row->name, line.number));
      continue;
    }
    require(row->file != FileIndex::kAmbiguous,
            "line {}: several images are called '{}'. Give the path below the data folder",
            line.number, row->name);
    std::optional<int32_t>& label = found[*row->file];
    require(!label || label == row->label, "line {}: '{}' already has another class. Keep one line",
            line.number, row->name);
    label = row->label;
  }
  const std::string strangers =
      absent.empty() ? "" : fmt::format("the data folder lacks {}", join(absent, ", ", 3));
  std::vector<int32_t> labels;
  for (size_t i = 0; i < files.size(); ++i) {
    const std::optional<int32_t> label = found[i];
    if (!label) {
      fail("it has no line for '{}'{}{}. Add one, or move the image away", files[i],
           absent.empty() ? "" : ", and ", strangers);
    }
    labels.push_back(*label);
  }
  if (!absent.empty()) log_warning("some labels are not used: {}", strangers);
  return labels;
}

}  // namespace

std::vector<int32_t> parse_labels(const Buffer& file, size_t count,
                                  const std::vector<std::string>& files) {
  const Buffer plain = gunzip(file);
  require(!is_zip(plain), "this is a zip archive or a workbook. Save the labels as text or .npy");
  std::vector<int32_t> labels;
  if (NpyFile::is_npy(plain)) {
    labels = labels_from_array(NpyFile(plain));
  } else if (NpyFile::is_idx(plain)) {
    labels = labels_from_array(NpyFile::from_idx(plain));
  } else {
    const std::vector<Line> lines = content_lines(plain);
    labels = files.empty() ? labels_for_rows(lines) : labels_for_files(lines, files);
  }
  require(labels.size() == count, "it has {} labels, but there are {} samples. Give one for each",
          labels.size(), count);
  return labels;
}

std::optional<FolderClasses> classes_from_folders(const std::vector<std::string>& files) {
  const auto folder_of = [](const std::string& file) { return file.substr(0, file.find('/')); };
  std::map<std::string, int32_t> classes;
  bool numbered = true;
  for (const std::string& file : files) {
    if (folder_of(file) == file) return std::nullopt;
    const std::optional<int32_t> number = parse_class(folder_of(file));
    numbered = numbered && number;
    classes[folder_of(file)] = number.value_or(0);
  }
  FolderClasses result;
  if (!numbered) {
    for (auto& [name, label] : classes) label = result.named_classes++;
  }
  for (const std::string& file : files) result.labels.push_back(classes[folder_of(file)]);
  return result;
}

}  // namespace pare
