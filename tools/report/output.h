#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

// What commands print on standard output.
namespace pare {

using Json = nlohmann::ordered_json;

// Names from a model may hold any bytes; those that are not UTF-8 are replaced.
void print_json(const Json& object);

// Escapes control characters other than the newline, so that a name cannot steer the terminal.
std::string printable(std::string_view text);
// The same as valid UTF-8 that is plain text in HTML and XML, in attributes too.
std::string markup_text(std::string_view text);
// Cuts the middle out of text that has more characters than `width`.
std::string shortened(const std::string& text, size_t width);
void print_line(std::string_view text = "");

// Such as "1.9 MB", in powers of 1000.
std::string format_bytes(size_t bytes);
// Zero for an empty whole.
double share_of(int64_t part, int64_t whole);
// A share of 1 as "79.4%".
std::string format_percent(double share);

// Columns of text that fit 100 characters: the widest text columns give way, in their middle.
class Table {
 public:
  explicit Table(std::vector<std::string> headings) { add_row(std::move(headings)); }
  void add_row(std::vector<std::string> cells);
  // Columns of numbers are aligned to the right.
  void print() const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace pare
