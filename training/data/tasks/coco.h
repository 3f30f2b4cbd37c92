#pragma once

#include <string>
#include <vector>

#include "training/data/file_index.h"
#include "training/data/tasks/annotations.h"

namespace pare {

// The boxes of a file in COCO's JSON format.
struct CocoFile {
  // That of the 2017 training set without its outlines is about half as large.
  static constexpr size_t kMostBytes = 256 << 20;

  // For each of the images, with the file's category ids.
  std::vector<Annotation> annotations;
  // Sorted.
  std::vector<int32_t> category_ids;

  // Fails if an image has no entry. Entries for other images are passed over.
  static CocoFile parse(const Buffer& file, const ImagePaths& images);
};

}  // namespace pare
