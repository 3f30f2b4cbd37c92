#include "training/data/label_columns.h"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/base/error.h"
#include "runtime/base/text.h"
#include "training/data/class_folders.h"
#include "training/data/headings.h"
#include "training/data/plain_text.h"
#include "training/data/sample_files.h"

namespace pare {
namespace {

using Row = LabelTable::Row;

// As a spreadsheet, R or pandas writes a cell without a value.
bool is_missing(std::string_view cell) {
  constexpr auto kMarks = std::to_array<std::string_view>(
      {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?", "-"});
  return std::ranges::count(kMarks, cell) > 0;
}

bool is_word(std::string_view cell) { return !is_missing(cell) && !is_number(cell); }
bool is_whole(std::string_view cell) { return parse_whole_number(cell).has_value(); }

// pandas.get_dummies writes True and False.
std::optional<bool> parse_bit(std::string_view cell) {
  if (cell == "True" || cell == "TRUE" || cell == "true" || parse_whole_number(cell) == 1)
    return true;
  if (cell == "False" || cell == "FALSE" || cell == "false" || parse_whole_number(cell) == 0)
    return false;
  return std::nullopt;
}

class Column {
 public:
  Column(const LabelTable& table, size_t place) : table_(&table), place_(place) {}

  std::string_view cell(const Row& row) const { return row.cell(place_); }
  std::string_view heading_text() const { return table_->header.cell(place_); }
  std::string title() const {
    const std::string_view heading = heading_text();
    return heading.empty() ? fmt::format("column {}", place_ + 1)
                           : fmt::format("column '{}'", heading);
  }
  Heading heading() const {
    return place_ < table_->header.cells.size() ? meaning_of_heading(table_->header.cells[place_])
                                                : Heading::kUnknown;
  }

  // Most cells decide, so that a slip in one is reported as a slip.
  bool mostly(bool (*holds)(std::string_view)) const {
    return 2 * std::ranges::count_if(rows(), [&](const Row& row) { return holds(cell(row)); }) >
           std::ssize(rows());
  }
  bool holds_bits() const {
    return std::ranges::all_of(rows(),
                               [&](const Row& row) { return parse_bit(cell(row)).has_value(); });
  }
  // As classes do, and unlike remarks or ids.
  bool repeats_values() const {
    std::set<std::string_view> values;
    for (const Row& row : rows()) values.insert(cell(row));
    return values.size() > 1 && 2 * values.size() <= rows().size();
  }
  // Whether rows that agree in `other` agree in this column too.
  bool follows(const Column& other) const {
    std::map<std::string_view, std::string_view> seen;
    return std::ranges::all_of(rows(), [&](const Row& row) {
      return seen.emplace(other.cell(row), cell(row)).first->second == cell(row);
    });
  }
  bool equals(const Column& other) const {
    return std::ranges::all_of(rows(),
                               [&](const Row& row) { return cell(row) == other.cell(row); });
  }
  // From 0 or 1.
  bool counts_rows() const {
    int32_t next = parse_whole_number(cell(rows()[0])) == 1 ? 1 : 0;
    return std::ranges::all_of(
        rows(), [&](const Row& row) { return parse_whole_number(cell(row)) == next++; });
  }

  Labels read() const { return mostly(is_word) ? read_names() : read_indices(); }

 private:
  const std::vector<Row>& rows() const { return table_->rows; }

  Labels read_indices() const {
    Labels labels;
    for (const Row& row : rows()) {
      const std::optional<int32_t> index = parse_whole_number(cell(row));
      if (!index) {
        fail(
            "line {}: '{}' in {} is not a class index. Write a whole number, or name another "
            "column with --label-column",
            row.line, cell(row), title());
      }
      labels.indices.push_back(*index);
    }
    return labels;
  }

  Labels read_names() const {
    std::vector<std::string> names;
    for (const Row& row : rows()) {
      if (is_missing(cell(row)))
        fail("line {} has no class name in {}. Add one, or remove the sample", row.line, title());
      names.push_back(composed(cell(row)));
    }
    Labels labels = Labels::in_sorted_order(names);
    const std::vector<std::string>& sorted = labels.class_names;
    for (size_t i = 1; i < sorted.size(); ++i) {
      const std::string shared(sorted[i].begin(),
                               std::ranges::mismatch(sorted[i], sorted[i - 1]).in1);
      require(shared.find(kUnknownLetter) == std::string::npos,
              "the class names '{}' and '{}' cannot be sorted. Save the labels as UTF-8",
              sorted[i - 1], sorted[i]);
    }
    return labels;
  }

  const LabelTable* table_;
  size_t place_;
};

using Columns = std::vector<Column>;

template <typename Predicate>
Columns those_of(Columns columns, Predicate keep) {
  std::erase_if(columns, [&](const Column& column) { return !keep(column); });
  return columns;
}

// Without the files' names, row numbers, folds and the like.
Columns candidates_in(const LabelTable& table) {
  const auto is_split = [](std::string_view cell) { return split_named(cell).has_value(); };
  Columns columns;
  const size_t width = table.width();
  for (size_t place = 0; place < width; ++place) {
    const Column column(table, place);
    const Heading heading = column.heading();
    if (place == table.file_column || heading == Heading::kOther) continue;
    // After the file's name, "index" or "id" may well be that of the class.
    const bool leads =
        table.file_column ? place < table.file_column : place + 1 < width || column.counts_rows();
    if (leads && (heading == Heading::kRowNumber || heading == Heading::kFile)) continue;
    if (heading == Heading::kClass ||
        !(column.mostly(is_missing) || column.mostly(has_sample_extension) ||
          (column.mostly(is_word) && column.mostly(is_split))))
      columns.push_back(column);
  }
  // Row numbers without a heading. Before names that do not repeat, they are the classes' numbers.
  if (columns.size() > 1 && columns[0].heading() == Heading::kUnknown && table.file_column != 0U &&
      columns[0].counts_rows() && (columns[1].mostly(is_whole) || columns[1].repeats_values()))
    columns.erase(columns.begin());
  return columns;
}

std::optional<Labels> read_one_hot(const LabelTable& table, const Columns& bits) {
  Labels labels;
  for (const Row& row : table.rows) {
    const auto is_set = [&](const Column& column) { return parse_bit(column.cell(row)) == true; };
    if (std::ranges::count_if(bits, is_set) != 1) return std::nullopt;
    labels.indices.push_back(
        static_cast<int32_t>(std::ranges::find_if(bits, is_set) - bits.begin()));
  }
  for (const Column& column : bits) labels.class_names.emplace_back(column.heading_text());
  return labels;
}

[[noreturn]] void fail_to_choose(const Columns& columns) {
  std::vector<std::string> titles;
  for (const Column& column : columns) titles.push_back(column.title());
  const bool all_bits = std::ranges::all_of(columns, &Column::holds_bits);
  fail("the class could be in {}{}. Name its column with --label-column", join(titles, " or ", 5),
       all_bits ? ", and they are not one-hot: not every row has exactly one 1" : "");
}

// Indices say more than names, whose order is only a convention.
Column choose_among(const Columns& columns, bool indices_are_sure) {
  const Columns indices = those_of(columns, [](const Column& c) { return c.mostly(is_whole); });
  const Columns names = those_of(columns, [](const Column& c) { return c.mostly(is_word); });
  const Columns classes = those_of(names, [](const Column& c) { return c.repeats_values(); });
  if (indices.empty() && names.empty()) return columns[0];
  const Columns& best = !indices.empty() ? indices : names;
  if (!std::ranges::all_of(best, [&](const Column& other) { return other.equals(best[0]); }))
    fail_to_choose(best);
  // Numbers beside class names that they do not stand for are something else, such as a fold.
  const auto is_spelled_out = [&](const Column& column) { return column.follows(best[0]); };
  if (!indices_are_sure && !classes.empty() && std::ranges::none_of(classes, is_spelled_out))
    fail_to_choose({best[0], classes[0]});
  return best[0];
}

}  // namespace

Labels read_classes(const LabelTable& table, const std::string& given) {
  if (!given.empty()) {
    const size_t place = table.find_column(given, "--label-column");
    require(
        place != table.file_column,
        "--label-column names the column of the files. Name another, or give --file-column too");
    return Column(table, place).read();
  }
  const Columns columns = candidates_in(table);
  require(!columns.empty(), "it has no column of classes. Add one, or name it with --label-column");
  const Columns headed =
      those_of(columns, [](const Column& column) { return column.heading() == Heading::kClass; });
  const Columns bits = those_of(columns, [](const Column& column) { return column.holds_bits(); });
  // Among many one-hot columns, "target" is a class like any other.
  const bool is_headed_bit = std::ranges::all_of(headed, &Column::holds_bits) && bits.size() > 2;
  if (bits.size() > 1 && (headed.empty() || is_headed_bit)) {
    if (const std::optional<Labels> labels = read_one_hot(table, bits)) return *labels;
  }
  // A column of 0 and 1 beside class names may be a flag.
  if (!headed.empty())
    return choose_among(headed, std::ranges::none_of(headed, &Column::holds_bits)).read();
  const bool is_plain_list = table.separator == kBlanks && table.header.cells.empty();
  return choose_among(columns, is_plain_list).read();
}

}  // namespace pare
