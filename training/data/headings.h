#pragma once

#include <string_view>

namespace pare {

// What a column of a label file holds, by its heading.
enum class Heading {
  kUnknown,
  // "filename", "image_id", "path"
  kFile,
  // "label", "class_name", "target"
  kClass,
  // As pandas writes or reads its index: nothing, "index" or "Unnamed: 0"
  kRowNumber,
  // "fold", "split", "width": never the class
  kOther,
};

// Case, spaces and punctuation do not count.
Heading meaning_of_heading(std::string_view heading);

}  // namespace pare
