#include "training/data/labels.h"

#include <algorithm>
#include <map>

#include "runtime/base/archive.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "training/data/label_columns.h"
#include "training/data/npy.h"
#include "training/data/plain_text.h"

namespace pare {
namespace {

// Several times the labels of ImageNet's 1.3 million photos.
constexpr size_t kMostLabelBytes = 256 << 20;

Labels labels_from_array(const NpyFile& file) {
  require(!file.shape().empty(), "it holds one number, not one for each sample");
  Labels labels;
  for (int32_t i = 0; i < file.shape()[0]; ++i) {
    const std::vector<double> row = file.row(i).to_vector<double>();
    const bool one_hot = row.size() > 1 && std::ranges::count(row, 1.0) == 1 &&
                         std::ranges::count(row, 0.0) == std::ssize(row) - 1;
    std::optional<int32_t> label;
    if (one_hot) label = static_cast<int32_t>(std::ranges::find(row, 1.0) - row.begin());
    if (row.size() == 1) label = as_whole_number(row[0]);
    if (!label) fail("row {} is neither a class index nor a one-hot vector", i);
    labels.indices.push_back(*label);
  }
  return labels;
}

// The row of the table that each image takes its class from.
class RowsOfImages {
 public:
  RowsOfImages(const LabelTable& table, const Labels& labels, const FileIndex& index,
               const std::vector<std::string>& files)
      : table_(table), labels_(labels), files_(files), rows_(files.size()) {
    std::vector<std::pair<size_t, size_t>> moved;
    for (size_t row = 0; row < table.rows.size(); ++row) {
      const std::optional<FileIndex::Match> match = index.find(name_in(row));
      if (!match) {
        unused_.push_back(row);
      } else if (match->is_moved) {
        moved.emplace_back(row, match->file);
      } else {
        assign(row, match->file);
      }
    }
    // A path that is the image's own counts for more than one that only ends like it.
    const std::vector<std::optional<size_t>> own = rows_;
    for (const auto& [row, file] : moved) {
      if (file == FileIndex::kAmbiguous || !own[file]) assign(row, file);
    }
  }

  Labels in_order_of_images() const {
    Labels ordered{.class_names = labels_.class_names};
    for (size_t file = 0; file < files_.size(); ++file) {
      const std::optional<size_t> row = rows_[file];
      if (!row) fail_without_line(files_[file]);
      ordered.indices.push_back(labels_.indices[*row]);
    }
    if (!unused_.empty()) log_info("some labels are for other images: {}", list_unused());
    return ordered;
  }

 private:
  std::string_view name_in(size_t row) const { return table_.rows[row].cell(*table_.file_column); }

  void assign(size_t row, size_t file) {
    const size_t line = table_.rows[row].line;
    const bool is_garbled = name_in(row).find(kUnknownLetter) != std::string_view::npos;
    require(file != FileIndex::kAmbiguous, "line {}: several images are called '{}'. {}", line,
            name_in(row),
            is_garbled ? "Save the labels as UTF-8" : "Give the path below the data folder");
    const size_t earlier = rows_[file].value_or(row);
    require(labels_.indices[earlier] == labels_.indices[row],
            "line {}: '{}' already has another class. Keep one line", line, name_in(row));
    rows_[file] = row;
  }

  std::string list_unused() const {
    std::vector<std::string> names;
    for (const size_t row : unused_)
      names.push_back(fmt::format("'{}' (line {})", name_in(row), table_.rows[row].line));
    return join(names, ", ", 3);
  }

  [[noreturn]] void fail_without_line(const std::string& file) const {
    if (unused_.empty()) fail("it has no line for '{}'. Add one, or move the image away", file);
    const std::string unused = list_unused();
    fail("it has no line for '{}', and the data folder lacks {}. {}", file, unused,
         unused.find(kUnknownLetter) != std::string::npos
             ? "Save the labels as UTF-8"
             : "Give the labels of this folder or split, or name the column with --file-column");
  }

  const LabelTable& table_;
  const Labels& labels_;
  const std::vector<std::string>& files_;
  std::vector<std::optional<size_t>> rows_;
  std::vector<size_t> unused_;
};

Labels labels_from_text(const std::string& text, const ImagePaths& images,
                        const LabelColumns& columns) {
  const std::vector<Line> lines = content_lines(text);
  if (images.files.empty()) return read_classes(read_array_table(lines, columns), columns.label);
  const FileIndex index(images);
  const LabelTable table = read_image_table(lines, index, columns);
  const Labels labels = read_classes(table, columns.label);
  return RowsOfImages(table, labels, index, images.files).in_order_of_images();
}

}  // namespace

Labels Labels::in_sorted_order(const std::vector<std::string>& names) {
  std::map<std::string, int32_t> places;
  for (const std::string& name : names) places[name] = 0;
  Labels labels;
  for (auto& [name, place] : places) {
    place = static_cast<int32_t>(labels.class_names.size());
    labels.class_names.push_back(name);
  }
  for (const std::string& name : names) labels.indices.push_back(places[name]);
  return labels;
}

Labels parse_labels(const Buffer& file, size_t count, const ImagePaths& images,
                    const LabelColumns& columns) {
  const Buffer plain = is_gzip(file) ? Unpacker::of_gzip(file).to_memory(kMostLabelBytes) : file;
  require(!is_zip(plain), "this is a zip archive or a workbook. Save the labels as CSV or .npy");
  Labels labels;
  if (NpyFile::is_npy(plain) || NpyFile::is_idx(plain)) {
    require(columns.file.empty() && columns.label.empty(),
            "it is an array, so it has no columns. Leave out --file-column and --label-column");
    labels = labels_from_array(NpyFile::is_npy(plain) ? NpyFile(plain) : NpyFile::from_idx(plain));
  } else {
    require(plain.size() <= kMostLabelBytes, "labels may take {} bytes as text. Save them as .npy",
            kMostLabelBytes);
    labels = labels_from_text(decode_text(plain), images, columns);
  }
  require(labels.indices.size() == count,
          "it has {} labels, but there are {} samples. Give one for each", labels.indices.size(),
          count);
  return labels;
}

}  // namespace pare
