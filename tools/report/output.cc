#include "tools/report/output.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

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

}  // namespace

void print_json(const Json& object) {
  fmt::print("{}\n", object.dump(2, ' ', false, Json::error_handler_t::replace));
}

std::string printable(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool wide_control =
        byte == 0xc2 && i + 1 < text.size() && static_cast<unsigned char>(text[i + 1]) < 0xa0;
    if (wide_control || byte == 0x7f || (byte < 0x20 && byte != '\n')) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[wide_control ? ++i : i]));
    } else {
      result += text[i];
    }
  }
  return result;
}

std::string markup_text(std::string_view text) {
  // Through JSON, which replaces bytes that are not UTF-8.
  std::string valid =
      Json::parse(Json(printable(text)).dump(-1, ' ', false, Json::error_handler_t::replace));
  for (const std::string_view forbidden_in_xml : {"\uFFFE", "\uFFFF"}) {
    for (size_t at = 0; (at = valid.find(forbidden_in_xml, at)) != std::string::npos;)
      valid.replace(at, forbidden_in_xml.size(), "\uFFFD");
  }
  std::string escaped;
  for (const char c : valid) {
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

void print_line(std::string_view text) { fmt::print("{}\n", printable(text)); }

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
  for (std::string& cell : cells) {
    std::ranges::replace(cell, '\n', ' ');
    cell = printable(cell);
  }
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
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

}  // namespace pare
