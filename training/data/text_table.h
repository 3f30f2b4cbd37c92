#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

// The lines and cells of a table in plain text. All views are into the caller's text.
namespace pare {

// As a separator, it stands for any run of spaces and tabs.
inline constexpr char kBlanks = ' ';
// As a separator, it makes each line one cell.
inline constexpr char kNoSeparator = '\0';
// Those that are least likely to be part of a name come first.
inline constexpr std::string_view kSeparators = "\t;|, ";

struct Line {
  size_t number;
  std::string_view text;
  // It started with "# ", which `text` lacks.
  bool is_comment = false;
};

// Without blank lines, rules and rows of empty cells. A line break in quotes ends no line.
std::vector<Line> content_lines(std::string_view text);

// Without their quotes and the blanks around them, and without empty cells at the line's end.
std::vector<std::string_view> cells_of(std::string_view line, char separator);
// Neighbouring cells of one line as one, with the separators between them.
std::string_view joined(std::span<const std::string_view> cells);

// A whole number, also as spreadsheets and numpy.savetxt write them: "3.0" or "3.0e+00".
std::optional<int32_t> parse_whole_number(std::string_view cell);
// Nothing for a fraction, or for a number too large to be a class.
std::optional<int32_t> as_whole_number(double value);
// Any number, with a point or a comma.
bool is_number(std::string_view cell);

}  // namespace pare
