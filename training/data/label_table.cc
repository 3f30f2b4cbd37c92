#include "training/data/label_table.h"

#include <algorithm>
#include <set>

#include "runtime/base/error.h"
#include "runtime/base/text.h"
#include "training/data/headings.h"
#include "training/data/plain_text.h"
#include "training/data/sample_files.h"

namespace pare {
namespace {

using Row = LabelTable::Row;
using Cells = std::vector<std::string_view>;

// One-hot columns for 1,000 classes and 50,000 samples.
constexpr size_t kMostCells = 51'000'000;
// The separator and the file column are judged by this many lines, spread over the file.
constexpr size_t kLinesJudged = 500;
// An unquoted file name may have this many separators in it.
constexpr size_t kMostCellsInName = 32;
// Where it is neither named by a flag nor by its heading, the file column is among the first few.
constexpr size_t kColumnsSearched = 16;

template <typename T>
std::vector<T> spread_over(const std::vector<T>& all) {
  std::vector<T> some;
  for (size_t i = 0; i < all.size(); i += all.size() / kLinesJudged + 1) some.push_back(all[i]);
  return some;
}

bool has_sample_name(const Cells& cells) {
  return std::ranges::any_of(cells, has_sample_extension);
}

bool has_known_heading(const Cells& cells, const LabelColumns& columns) {
  return !has_sample_name(cells) && std::ranges::any_of(cells, [&](std::string_view cell) {
    const Heading meaning = meaning_of_heading(cell);
    const bool is_flagged = !cell.empty() && !is_number(cell) &&
                            (normalized(cell) == normalized(columns.file) ||
                             normalized(cell) == normalized(columns.label));
    return is_flagged || meaning == Heading::kFile || meaning == Heading::kClass;
  });
}

// Takes the lines from `start` on, but for comments and repeats of the header.
void add_rows(LabelTable& table, const std::vector<Line>& lines, size_t start) {
  size_t width = 0;
  for (const Line& line : std::span(lines).subspan(start)) {
    Row row{line.number, cells_of(line.text, table.separator)};
    if (line.is_comment || row.cells.empty() || row.cells == table.header.cells) continue;
    if (row.cells[0].starts_with('#') && !has_sample_extension(row.cells[0])) continue;
    width = std::max(width, row.cells.size());
    table.rows.push_back(std::move(row));
    require(width * table.rows.size() <= kMostCells,
            "it has more than {} cells. Keep only the files' names and classes", kMostCells);
  }
  require(!table.rows.empty(), "it holds no labels. Give one line for each sample");
}

class ImageTableReader {
 public:
  ImageTableReader(const std::vector<Line>& lines, const FileIndex& index,
                   const LabelColumns& columns)
      : lines_(lines), index_(index), columns_(columns) {}

  LabelTable read() {
    choose_separator();
    add_rows(table_, lines_, find_header());
    const size_t column = columns_.file.empty()
                              ? choose_file_column()
                              : table_.find_column(columns_.file, "--file-column");
    table_.file_column = column;
    for (Row& row : table_.rows) {
      join_cells(row.cells, column, name_length(row.cells, column));
      if (table_.separator == kBlanks && table_.header.cells.empty())
        join_class_name(row.cells, column + 1);
    }
    align_header(column);
    return std::move(table_);
  }

 private:
  static void join_cells(Cells& cells, size_t first, size_t count) {
    if (count < 2) return;
    cells[first] = joined(std::span(cells).subspan(first, count));
    const auto second = cells.begin() + static_cast<ptrdiff_t>(first + 1);
    cells.erase(second, second + static_cast<ptrdiff_t>(count - 1));
  }

  // In `FILE 3 great white shark` and `FILE great white shark 3`, the words are one cell.
  static void join_class_name(Cells& cells, size_t first) {
    size_t start = first;
    while (start < cells.size() && is_number(cells[start])) ++start;
    if (start >= cells.size()) return;
    const bool ends_in_index = start == first && is_number(cells.back());
    join_cells(cells, start, cells.size() - start - (ends_in_index ? 1 : 0));
  }

  // How many cells the file name in this column takes up. An unquoted name may hold separators.
  size_t name_length(const Cells& cells, size_t column) const {
    for (size_t last = column; last < std::min(cells.size(), column + kMostCellsInName); ++last) {
      if (!has_sample_extension(cells[last])) continue;
      const size_t length = last + 1 - column;
      const bool is_whole = length == 1 ||
                            index_.find(joined(std::span(cells).subspan(column, length))) ||
                            !index_.find(cells[column]);
      return is_whole ? length : 1;
    }
    return 1;
  }

  bool names_an_image(const Cells& cells) const {
    return has_sample_name(cells) || std::ranges::any_of(cells, [&](std::string_view cell) {
             return index_.find(cell).has_value();
           });
  }

  // The one that cuts an image's name out of the most lines.
  void choose_separator() {
    const std::vector<Line> some = spread_over(lines_);
    ptrdiff_t most = 0;
    for (const char separator : kSeparators) {
      const ptrdiff_t count = std::ranges::count_if(some, [&](const Line& line) {
        const Cells cells = cells_of(line.text, separator);
        return cells.size() > 1 && names_an_image(cells);
      });
      if (count <= most) continue;
      most = count;
      table_.separator = separator;
    }
    require(most > 0,
            "no line has the name of one of the images and a class. Write lines such as "
            "'photo.jpg 3'");
  }

  // Returns the place of the first line after the titles and the header.
  size_t find_header() {
    const auto cells_at = [&](size_t i) { return cells_of(lines_[i].text, table_.separator); };
    // Where files are named in full, a number in a title is not the name of 0.png.
    const bool in_full = std::ranges::any_of(spread_over(lines_), [&](const Line& line) {
      return !line.is_comment && has_sample_name(cells_of(line.text, table_.separator));
    });
    size_t after_header = 0;
    size_t first = 0;
    for (; first < lines_.size(); ++first) {
      const Cells cells = cells_at(first);
      if (cells.size() > 1 && is_header(cells)) {
        table_.header = {lines_[first].number, cells};
        after_header = first + 1;
      } else if (!lines_[first].is_comment && cells.size() > 1 &&
                 (in_full ? has_sample_name(cells) : names_an_image(cells))) {
        break;
      }
    }
    if (first == lines_.size()) return first;
    // A header in another language is known only by its place.
    const bool may_have_header = first > 0 && table_.separator != kBlanks;
    if (may_have_header && (table_.header.cells.empty() || in_full) &&
        cells_at(first - 1).size() >= cells_at(first).size()) {
      table_.header = {lines_[first - 1].number, cells_at(first - 1)};
      return first;
    }
    return table_.header.cells.empty() ? first : after_header;
  }

  // A title such as "The validation labels" falls into words too, but does not name the files.
  bool is_header(const Cells& cells) const {
    if (table_.separator != kBlanks || !columns_.file.empty() || !columns_.label.empty())
      return has_known_heading(cells, columns_);
    return !has_sample_name(cells) && meaning_of_heading(cells[0]) == Heading::kFile;
  }

  size_t choose_file_column() const {
    const std::vector<Row> some = spread_over(table_.rows);
    // What speaks for a column, from the strongest sign to the weakest.
    const auto merit = [&](size_t column) {
      std::set<size_t> files;
      size_t in_full = 0;
      bool is_found_in_full = false;
      for (const Row& row : some) {
        if (column >= row.cells.size()) continue;
        const std::string_view name =
            joined(std::span(row.cells).subspan(column, name_length(row.cells, column)));
        if (has_sample_extension(row.cells[column])) ++in_full;
        const std::optional<FileIndex::Match> match = index_.find(name);
        if (match) files.insert(match->file);
        if (match && has_sample_extension(name)) is_found_in_full = true;
      }
      const Heading heading = table_.header.cells.empty()
                                  ? Heading::kUnknown
                                  : meaning_of_heading(table_.header.cell(column));
      const bool may_name_files = heading == Heading::kFile || heading == Heading::kUnknown;
      return std::tuple(is_found_in_full, is_found_in_full || in_full > 0,
                        heading == Heading::kFile, may_name_files && !files.empty(),
                        heading != Heading::kClass, files.size(), in_full);
    };
    size_t best = 0;
    auto best_merit = merit(0);
    for (size_t column = 1, width = table_.width(); column < width; ++column) {
      if (column >= kColumnsSearched &&
          meaning_of_heading(table_.header.cell(column)) != Heading::kFile)
        continue;
      if (const auto own = merit(column); own > best_merit) {
        best = column;
        best_merit = own;
      }
    }
    return best;
  }

  // R leaves out the heading of its row names.
  void align_header(size_t file_column) {
    Cells& headings = table_.header.cells;
    if (file_column > 0 && headings.size() + 1 == table_.rows[0].cells.size() &&
        meaning_of_heading(table_.header.cell(file_column - 1)) == Heading::kFile &&
        meaning_of_heading(table_.header.cell(file_column)) != Heading::kFile)
      headings.insert(headings.begin(), "");
  }

  const std::vector<Line>& lines_;
  const FileIndex& index_;
  const LabelColumns& columns_;
  LabelTable table_;
};

// Blanks part cells only where one is a number, since a class name may have several words.
char separator_in(std::string_view line) {
  for (const char separator : kSeparators) {
    const Cells cells = cells_of(line, separator);
    const bool parts_line = cells != cells_of(line, kNoSeparator);
    if (parts_line && (separator != kBlanks || std::ranges::any_of(cells, is_number)))
      return separator;
  }
  return kNoSeparator;
}

}  // namespace

size_t LabelTable::width() const {
  size_t widest = 0;
  for (const Row& row : rows) widest = std::max(widest, row.cells.size());
  return widest;
}

size_t LabelTable::find_column(const std::string& given, std::string_view flag) const {
  for (size_t column = 0; column < header.cells.size(); ++column) {
    if (normalized(header.cells[column]) == normalized(given)) return column;
  }
  const int32_t number = parse_whole_number(given).value_or(0);
  if (number >= 1 && std::cmp_less_equal(number, width())) return number - 1;
  fail("it has no column '{}'. Give {} a number from 1 to {}{}", given, flag, width(),
       header.cells.empty()
           ? ""
           : ", or one of: " + join({header.cells.begin(), header.cells.end()}, ", ", 12));
}

LabelTable read_image_table(const std::vector<Line>& lines, const FileIndex& index,
                            const LabelColumns& columns) {
  return ImageTableReader(lines, index, columns).read();
}

LabelTable read_array_table(const std::vector<Line>& lines, const LabelColumns& columns) {
  require(columns.file.empty(), "the samples are rows of an array, so leave out --file-column");
  std::vector<Line> plain = lines;
  std::erase_if(plain, [](const Line& line) { return line.is_comment; });
  require(!plain.empty(), "it holds no labels. Give one line for each sample");
  // Well below the titles, and above a total.
  const std::string_view typical = plain[plain.size() * 3 / 4].text;
  LabelTable table{.separator = separator_in(typical)};
  // Titles and the header differ from that line in their words, or in where they have numbers.
  const auto places_of_numbers = [](const Cells& cells) {
    std::vector<size_t> places;
    for (size_t i = 0; i < cells.size(); ++i) {
      if (is_number(cells[i])) places.push_back(i);
    }
    return places;
  };
  const Cells typical_cells = cells_of(typical, table.separator);
  const std::vector<size_t> numbers = places_of_numbers(typical_cells);
  size_t start = 0;
  for (; start < lines.size(); ++start) {
    const Cells cells = cells_of(lines[start].text, table.separator);
    if (!lines[start].is_comment && places_of_numbers(cells) == numbers &&
        (!numbers.empty() || !has_known_heading(cells, columns)))
      break;
    if (has_known_heading(table.header.cells, columns) && !has_known_heading(cells, columns)) break;
    if (cells.size() == typical_cells.size()) table.header = {lines[start].number, cells};
  }
  add_rows(table, lines, start);
  return table;
}

}  // namespace pare
