#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/buffer.h"

namespace pare {

// One class index for each of `count` samples. `files` are their paths below the data folder, or
// empty if they are rows of an array.
//
// `file` is an .npy or IDX file of indices or one-hot rows, in the samples' order, or text. Text
// has lines of `FILE CLASS_INDEX [name]` for files, and of `CLASS_INDEX` for rows.
std::vector<int32_t> parse_labels(const Buffer& file, size_t count,
                                  const std::vector<std::string>& files);

// Classes by top-level subfolder: its name if all are numbers, and else its place in sorted order.
// Nothing if a file lies outside a subfolder.
struct FolderClasses {
  std::vector<int32_t> labels;
  // Zero if the folders are named by number.
  int32_t named_classes = 0;
};
std::optional<FolderClasses> classes_from_folders(const std::vector<std::string>& files);

}  // namespace pare
