#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

// What commands print on standard output, or on standard error if a file is written there.
namespace pare {

using Json = nlohmann::ordered_json;

// Names from a model may hold any bytes; those that are not UTF-8 are replaced.
void print_json(const Json& object);

// Escapes control characters, line breaks and bytes that are not UTF-8, so that a name can neither
// steer the terminal nor add a line to a log.
std::string printable(std::string_view text);
// The same for a message, which may have blank lines around it. After a colon it may go on as a
// list, in lines that are indented by two spaces. A last line of advice is then indented too.
std::string printable_list(std::string_view text);
// Printable lines that are plain text in HTML and XML, in attributes too.
std::string markup_text(std::string_view text);
// The last part of a path. Reports are passed on, and folders name accounts and projects.
std::string file_name(const std::string& path);
// Cuts the middle out of text that has more characters than `width`.
std::string shortened(const std::string& text, size_t width);
// One line, or a list as `printable_list` takes it.
void print_line(std::string_view text = "");

// Such as "1.90 MB", in powers of 1000.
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
