#pragma once

#include <optional>
#include <string>
#include <vector>

#include "training/data/labels.h"

// What the names of subfolders say about the images in them.
namespace pare {

enum class Split { kTraining, kValidation, kTest };
// For names such as "train", "val2017" and "test_set".
std::optional<Split> split_named(std::string_view name);

// The subfolders at one depth, read as classes.
struct ClassFolders {
  // The files that lie in one of them, as places in the list of all files.
  std::vector<size_t> files;
  // For those files: in the sorted order of the names, as Keras and PyTorch number them.
  Labels by_name;
  // The same by the names' values, if all are numbers.
  std::optional<Labels> by_number;
};

// The depths at which subfolders may be classes, from the top. Left out are those that only part
// the files into splits, and those that most files lie above.
std::vector<ClassFolders> find_class_folders(const std::vector<std::string>& files);

}  // namespace pare
