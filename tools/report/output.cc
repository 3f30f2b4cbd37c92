#include "tools/report/output.h"

#include <fmt/core.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

constexpr size_t kLineWidth = 100;
constexpr std::string_view kGap = "  ";

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; }

// The offset at which each UTF-8 character starts.
std::vector<size_t> character_starts(std::string_view text) {
  std::vector<size_t> starts;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!continues_character(text[i])) starts.push_back(i);
  }
  return starts;
}

std::string fit(const std::string& text, size_t width, bool to_the_right) {
  const std::string kept = shortened(text, width);
  const std::string padding(width - character_starts(kept).size(), ' ');
  return to_the_right ? padding + kept : kept + padding;
}

bool looks_numeric(const std::string& cell) {
  return cell.empty() || std::string_view("0123456789-+").find(cell[0]) != std::string::npos;
}

// Besides control characters, those that end a line or turn its direction, and those that XML bans.
bool needs_escape(UChar32 letter) {
  const int8_t kind = u_charType(letter);
  return kind == U_CONTROL_CHAR || kind == U_LINE_SEPARATOR || kind == U_PARAGRAPH_SEPARATOR ||
         u_hasBinaryProperty(letter, UCHAR_BIDI_CONTROL) || U_IS_UNICODE_NONCHAR(letter);
}

// Each piece of `text` between line breaks made printable, and joined again.
std::string printable_lines(std::string_view text) {
  std::vector<std::string> lines = split(text, '\n');
  for (std::string& line : lines) line = printable(line);
  return join(lines, "\n");
}

void write_line(std::string_view line) {
  require_inputs_unchanged();
  fmt::print(is_standard_output_taken() ? stderr : stdout, "{}\n", line);
}

}  // namespace

void print_json(const Json& object) {
  const std::string text =
      object.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  write_line(text);
}

std::string printable(std::string_view text) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  std::string result;
  for (size_t end = 0; end < text.size();) {
    const size_t start = end;
    UChar32 letter = 0;
    U8_NEXT(bytes, end, text.size(), letter);
    if (letter < 0) {
      for (size_t i = start; i < end; ++i) result += fmt::format("\\x{:02x}", bytes[i]);
    } else if (!needs_escape(letter)) {
      result += text.substr(start, end - start);
    } else if (letter <= UINT8_MAX) {
      result += fmt::format("\\x{:02x}", letter);
    } else {
      result += fmt::format("\\u{:04x}", letter);
    }
  }
  return result;
}

std::string printable_list(std::string_view text) {
  constexpr std::string_view kIndent = "  ";
  const size_t start = text.find_first_not_of('\n');
  if (start == std::string_view::npos) return std::string(text);
  const size_t end = text.find_last_not_of('\n') + 1;
  const std::vector<std::string> lines = split(text.substr(start, end - start), '\n');
  std::string result = std::string(text.substr(0, start)) + printable(lines[0]);
  bool in_list = false;
  for (size_t i = 1; i < lines.size(); ++i) {
    const bool is_indented = lines[i].starts_with(kIndent);
    in_list = in_list || (is_indented && lines[i - 1].ends_with(':'));
    if (in_list && is_indented) {
      result += '\n' + printable(lines[i]);
    } else if (in_list && i + 1 == lines.size()) {
      result += fmt::format("\n{}{}", kIndent, printable(lines[i]));
    } else {
      result += printable('\n' + lines[i]);
    }
  }
  return result.append(text.substr(end));
}

std::string file_name(const std::string& path) {
  const std::filesystem::path normal = std::filesystem::path(path).lexically_normal();
  return normal.has_filename() ? normal.filename() : normal.parent_path().filename();
}

std::string markup_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable_lines(text)) {
    const bool is_plain = std::string_view("<>&\"'\n").find(c) == std::string_view::npos;
    escaped += is_plain ? std::string(1, c) : fmt::format("&#{};", int{c});
  }
  return escaped;
}

std::string shortened(const std::string& text, size_t width) {
  constexpr std::string_view kCut = "..";
  const std::vector<size_t> starts = character_starts(text);
  if (starts.size() <= width) return text;
  const size_t head = (width - kCut.size()) / 3;
  const size_t tail = width - kCut.size() - head;
  return text.substr(0, starts[head])
      .append(kCut)
      .append(text.substr(starts[starts.size() - tail]));
}

void print_line(std::string_view text) { write_line(printable_list(text)); }

std::string format_bytes(size_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (bytes < 1000) return fmt::format("{} B", bytes);
  return bytes < 1'000'000 ? fmt::format("{:.1f} kB", size / 1e3)
                           : fmt::format("{:.2f} MB", size / 1e6);
}

double share_of(int64_t part, int64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

std::string format_percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

void Table::add_row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  if (!rows_.empty()) cells.resize(rows_.front().size());
  rows_.push_back(std::move(cells));
}

void Table::print() const {
  constexpr size_t kNarrowest = 8;
  const size_t columns = rows_.front().size();
  std::vector<size_t> widths(columns);
  std::vector<bool> numeric(columns, true);
  for (size_t row = 0; row < rows_.size(); ++row) {
    for (size_t column = 0; column < columns; ++column) {
      widths[column] =
          std::clamp(character_starts(rows_[row][column]).size(), widths[column], kLineWidth);
      if (row > 0 && !looks_numeric(rows_[row][column])) numeric[column] = false;
    }
  }
  while (std::accumulate(widths.begin(), widths.end(), (columns - 1) * kGap.size()) > kLineWidth &&
         std::ranges::max(widths) > kNarrowest) {
    --*std::ranges::max_element(widths);
  }
  for (const auto& row : rows_) {
    std::string line;
    for (size_t column = 0; column < columns; ++column)
      line.append(fit(row[column], widths[column], numeric[column])).append(kGap);
    write_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

}  // namespace pare
