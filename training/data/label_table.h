#pragma once

#include "training/data/labels.h"
#include "training/data/text_table.h"

// Finds the table in a label file: its separator, its header and the column that names the images.
namespace pare {

struct LabelTable {
  struct Row {
    size_t line;
    std::vector<std::string_view> cells;

    // Empty past the row's end.
    std::string_view cell(size_t column) const {
      return column < cells.size() ? cells[column] : std::string_view();
    }
  };

  char separator = kBlanks;
  // It has no cells if there is no header.
  Row header{};
  // At least one.
  std::vector<Row> rows;
  // Absent if the samples are rows of an array.
  std::optional<size_t> file_column;

  // That of the longest row.
  size_t width() const;
  // The column with this heading, or this number from 1. An error names `flag`.
  size_t find_column(const std::string& given, std::string_view flag) const;
};

LabelTable read_image_table(const std::vector<Line>& lines, const FileIndex& index,
                            const LabelColumns& columns);
LabelTable read_array_table(const std::vector<Line>& lines, const LabelColumns& columns);

}  // namespace pare
