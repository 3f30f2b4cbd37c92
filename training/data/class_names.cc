#include "training/data/class_names.h"

#include <algorithm>
#include <optional>
#include <set>

#include "runtime/base/archive.h"
#include "runtime/base/error.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "training/data/plain_text.h"
#include "training/data/text_table.h"

namespace pare {
namespace {

constexpr int kMostLines = 1 << 20;
// What a spreadsheet puts between cells.
constexpr std::string_view kCellMarks = "\t,;|";

// Without the empty cells beside it, and the quotes that a spreadsheet puts around it.
std::string as_name(std::string_view cell) {
  const auto is_padding = [](char letter) {
    return letter == ' ' || kCellMarks.find(letter) != std::string_view::npos;
  };
  cell = trim(cell);
  while (!cell.empty() && is_padding(cell.back())) cell.remove_suffix(1);
  while (!cell.empty() && is_padding(cell.front())) cell.remove_prefix(1);
  if (cell.size() < 2 || cell.front() != '"' || cell.back() != '"') return std::string(cell);
  const std::string_view inner = cell.substr(1, cell.size() - 2);
  const bool is_one_cell = replaced(inner, "\"\"", "").find('"') == std::string::npos;
  return is_one_cell ? replaced(inner, "\"\"", "\"") : std::string(cell);
}

struct Numbered {
  size_t number = 0;
  std::string name;
  // Whether only a space follows the number, which could then be a part of the name.
  bool is_loose = false;
};

// As in "7 cat", "7: cat" and "7,cat".
std::optional<Numbered> as_numbered(std::string_view line) {
  constexpr std::string_view kAfterNumber = " \t,;|:";
  const size_t end = line.find_first_of(kAfterNumber);
  const size_t start = line.find_first_not_of(kAfterNumber, end);
  if (start == std::string_view::npos) return std::nullopt;
  const std::optional<int32_t> number = parse_whole_number(as_name(line.substr(0, end)));
  if (!number || *number < 0) return std::nullopt;
  return Numbered{static_cast<size_t>(*number), as_name(line.substr(start)),
                  line.substr(end, start - end) == " "};
}

// Nothing unless the lines are a table of numbers and names.
std::optional<std::vector<std::string>> in_order_of_numbers(const std::vector<std::string>& lines) {
  std::vector<Numbered> rows;
  const std::string* unnumbered = nullptr;
  for (const std::string& line : lines) {
    if (std::optional<Numbered> row = as_numbered(line)) {
      rows.push_back(std::move(*row));
    } else if (unnumbered == nullptr) {
      unnumbered = &line;
    }
  }
  const bool is_loose = std::ranges::all_of(rows, &Numbered::is_loose);
  if (unnumbered != nullptr) {
    require(is_loose || 2 * rows.size() <= lines.size(),
            "most lines start with a class's number, but not '{}'. Mend or remove that line",
            *unnumbered);
    return std::nullopt;
  }
  std::ranges::stable_sort(rows, {}, &Numbered::number);
  std::vector<std::string> names;
  for (const Numbered& row : rows) {
    // Such as "5 cents" and "10 cents".
    if (row.number != names.size() && is_loose) return std::nullopt;
    require(row.number == names.size(),
            "its lines are numbered, and {} comes where {} should. Number each class once, from 0, "
            "or leave the numbers out",
            row.number, names.size());
    names.push_back(row.name);
  }
  // Such as "0 fingers", "1 finger" and "2 fingers", where most would be alike without the number.
  const size_t distinct = std::set(names.begin(), names.end()).size();
  if (is_loose && 4 * distinct <= 3 * names.size()) return std::nullopt;
  log_info("the class names start with their numbers, which are left out");
  return names;
}

}  // namespace

std::vector<std::string> parse_class_names(const Buffer& file) {
  require(!is_zip(file) && !is_gzip(file),
          "this is an archive or a workbook. Save the names as text, one on each line");
  const std::string text = decode_text(file);
  require(std::ranges::count(text, '\n') <= kMostLines,
          "it has over {} lines. Give one name for each class", kMostLines);
  std::string lone_marks(trim(kCellMarks));
  std::erase_if(lone_marks, [&](char mark) { return std::ranges::count(text, mark) != 1; });
  std::vector<std::string> names;
  size_t number = 0;
  for (const std::string& line : split(text, '\n')) {
    ++number;
    require(line.find(kUnknownLetter) == std::string::npos,
            "line {} is not UTF-8. Save the file as UTF-8 text", number);
    // A mark alone is a name, as in a character recognizer, unless it is a table's empty row.
    const bool is_character = line.size() == 1 && lone_marks.find(line) != std::string::npos;
    std::string name = is_character ? line : as_name(line);
    if (!name.empty()) names.push_back(std::move(name));
  }
  require(!names.empty(), "it holds no names. Give one on each line");
  return in_order_of_numbers(names).value_or(names);
}

}  // namespace pare
