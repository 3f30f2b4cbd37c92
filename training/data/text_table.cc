#include "training/data/text_table.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

namespace pare {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

std::string_view strip(std::string_view text, std::string_view characters) {
  const size_t first = text.find_first_not_of(characters);
  if (first == kNotFound) return text.substr(0, 0);
  return text.substr(first, text.find_last_not_of(characters) + 1 - first);
}

bool borders_cell(char letter) { return letter == '\n' || kSeparators.find(letter) != kNotFound; }

// The place of the closing quote if a quoted cell starts at `start`, and otherwise `start`.
size_t skip_quoted(std::string_view text, size_t start) {
  if (text[start] != '"' || (start > 0 && !borders_cell(text[start - 1]))) return start;
  for (size_t at = text.find('"', start + 1); at != kNotFound; at = text.find('"', at + 2)) {
    if (at + 1 == text.size() || borders_cell(text[at + 1])) return at;
    if (text[at + 1] != '"') break;
  }
  return start;
}

// The pieces between those of the `marks` that are not in quotes.
std::vector<std::string_view> split_unquoted(std::string_view text, std::string_view marks) {
  std::vector<std::string_view> pieces;
  size_t start = 0;
  for (size_t at = 0; at < text.size(); at = skip_quoted(text, at) + 1) {
    if (marks.find(text[at]) == kNotFound) continue;
    pieces.push_back(text.substr(start, at - start));
    start = at + 1;
  }
  pieces.push_back(text.substr(start));
  return pieces;
}

std::string_view unquoted(std::string_view cell) {
  cell = strip(cell, " \t");
  const bool is_quoted =
      cell.size() >= 2 && cell.front() == cell.back() && (cell[0] == '"' || cell[0] == '\'');
  return is_quoted ? strip(cell.substr(1, cell.size() - 2), " \t") : cell;
}

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

}  // namespace

std::vector<Line> content_lines(std::string_view text) {
  std::vector<Line> lines;
  size_t number = 1;
  for (const std::string_view line : split_unquoted(text, "\n")) {
    const std::string_view bare = strip(line, " \t");
    if (bare.starts_with("# ")) {
      lines.push_back({number, bare.substr(2), true});
    } else if (!strip(line, " \t,;|\"-=:#").empty()) {
      lines.push_back({number, line});
    }
    number += 1 + std::ranges::count(line, '\n');
  }
  return lines;
}

std::vector<std::string_view> cells_of(std::string_view line, char separator) {
  std::vector<std::string_view> cells =
      split_unquoted(line, separator == kBlanks ? " \t" : std::string_view(&separator, 1));
  if (separator == kBlanks) std::erase(cells, "");
  for (std::string_view& cell : cells) cell = unquoted(cell);
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::string_view joined(std::span<const std::string_view> cells) {
  return {cells.front().begin(), cells.back().end()};
}

std::optional<int32_t> as_whole_number(double value) {
  const bool whole = value == std::floor(value) && std::abs(value) <= INT32_MAX / 2.0;
  return whole ? std::optional(static_cast<int32_t>(value)) : std::nullopt;
}

std::optional<int32_t> parse_whole_number(std::string_view cell) {
  // "1.000" is a thousand in much of the world.
  const size_t point = cell.find('.');
  if (point != kNotFound && cell.size() - point == 4 && cell[0] != '0') return std::nullopt;
  const std::optional<double> value = parse_number(cell);
  return value ? as_whole_number(*value) : std::nullopt;
}

bool is_number(std::string_view cell) {
  std::string with_point(cell);
  std::ranges::replace(with_point, ',', '.');
  return parse_number(with_point).has_value();
}

}  // namespace pare
