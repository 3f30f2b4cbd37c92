#include "training/data/class_folders.h"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/base/text.h"
#include "training/data/plain_text.h"
#include "training/data/text_table.h"

namespace pare {
namespace {

// Enough for an archive's own folder, a split, "images" and the classes.
constexpr size_t kDeepestClasses = 4;

std::optional<Labels> by_number(const Labels& by_name) {
  std::vector<int32_t> numbers;
  for (const std::string& name : by_name.class_names) {
    const std::optional<int32_t> number = parse_whole_number(name);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  Labels labels;
  for (const int32_t place : by_name.indices) labels.indices.push_back(numbers[place]);
  return labels;
}

}  // namespace

std::optional<Split> split_named(std::string_view name) {
  static const std::map<std::string, Split> kSplits = {
      {"train", Split::kTraining},  {"training", Split::kTraining},
      {"val", Split::kValidation},  {"valid", Split::kValidation},
      {"dev", Split::kValidation},  {"validation", Split::kValidation},
      {"eval", Split::kValidation}, {"evaluation", Split::kValidation},
      {"test", Split::kTest},       {"testing", Split::kTest},
      {"holdout", Split::kTest}};
  std::string word = normalized(name);
  std::erase_if(word, [](char letter) { return letter < 'a' || letter > 'z'; });
  for (const char* filler : {"dataset", "data", "set", "split", "images", "imgs", "photos"})
    word = replaced(word, filler, "");
  const auto found = kSplits.find(word);
  return found == kSplits.end() ? std::nullopt : std::optional(found->second);
}

std::vector<ClassFolders> find_class_folders(const std::vector<std::string>& files) {
  std::vector<ClassFolders> found;
  for (size_t depth = 0; depth < kDeepestClasses; ++depth) {
    ClassFolders folders;
    std::vector<std::string> names;
    for (size_t i = 0; i < files.size(); ++i) {
      const std::vector<std::string> parts = split(files[i], '/');
      if (parts.size() <= depth + 1) continue;
      folders.files.push_back(i);
      names.push_back(parts[depth]);
    }
    if (2 * names.size() <= files.size()) break;
    folders.by_name = Labels::in_sorted_order(names);
    // One folder that holds several is their wrapper, and no class.
    if (folders.by_name.class_names.size() > 1 && !found.empty() &&
        found.back().by_name.class_names.size() == 1)
      found.clear();
    const auto is_split = [](const std::string& name) { return split_named(name).has_value(); };
    // One such name may be a class, as "train" is among vehicles.
    if (std::ranges::count_if(folders.by_name.class_names, is_split) > 1) continue;
    folders.by_number = by_number(folders.by_name);
    found.push_back(std::move(folders));
  }
  return found;
}

}  // namespace pare
