#pragma once

#include <string>
#include <vector>

#include "runtime/base/buffer.h"
#include "training/data/file_index.h"

namespace pare {

// A class for each sample, as a label file or the folders have it.
struct Labels {
  std::vector<int32_t> indices;
  // In the order of their indices. Empty where the classes were given as numbers.
  std::vector<std::string> class_names;

  // From each sample's class name. Classes are numbered in sorted order.
  static Labels in_sorted_order(const std::vector<std::string>& names);
};

// Each is a heading or a number from 1. Where it is empty, the column is worked out.
struct LabelColumns {
  std::string file;
  std::string label;
};

// The labels of `count` samples. `images` has no files if the samples are rows of an array.
//
// `file` is an .npy or IDX file of indices or one-hot rows, in the samples' order, or a table in
// text with a row for each sample. Any of them may be gzipped.
Labels parse_labels(const Buffer& file, size_t count, const ImagePaths& images,
                    const LabelColumns& columns = {});

}  // namespace pare
