#include "training/data/headings.h"

#include <algorithm>
#include <cctype>

#include "training/data/plain_text.h"

namespace pare {
namespace {

using Words = std::initializer_list<std::string_view>;

// Whether `text` is one of the stems, perhaps with one prefix and one suffix.
bool is_made_of(std::string_view text, Words prefixes, Words stems, Words suffixes) {
  const auto has_stem = [&](std::string_view rest) {
    return std::ranges::any_of(stems, [&](std::string_view stem) {
      return rest == stem ||
             (rest.starts_with(stem) && std::ranges::count(suffixes, rest.substr(stem.size())) > 0);
    });
  };
  return has_stem(text) || std::ranges::any_of(prefixes, [&](std::string_view prefix) {
           return text.starts_with(prefix) && has_stem(text.substr(prefix.size()));
         });
}

}  // namespace

Heading meaning_of_heading(std::string_view heading) {
  std::string word = normalized(heading);
  std::erase_if(word, [](unsigned char byte) { return std::ispunct(byte) || std::isspace(byte); });
  if (word.empty() || word == "unnamed0" || is_made_of(word, {"row"}, {"index", "idx", "row"}, {}))
    return Heading::kRowNumber;
  if (is_made_of(word, {"true", "gt", "encoded", "image"},
                 {"label", "class", "category", "target", "groundtruth", "truth", "gt"},
                 {"s", "es", "id", "idx", "index", "name", "number", "num", "no", "code", "encoded",
                  "int", "str", "text", "label"}))
    return Heading::kClass;
  if (is_made_of(word, {"image", "img", "relative", "full", "sample"},
                 {"file", "fname", "image", "img", "path", "photo", "picture", "id"},
                 {"s", "id", "name", "names", "path", "paths"}))
    return Heading::kFile;
  if (is_made_of(word, {"k", "cv", "is", "image", "data", "sample"},
                 {"fold", "split", "set", "subset", "partition", "usage", "valid", "width",
                  "height", "weight"},
                 {"s", "id", "index", "number"}))
    return Heading::kOther;
  return Heading::kUnknown;
}

}  // namespace pare
