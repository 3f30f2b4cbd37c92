#include "training/data/file_index.h"

#include <algorithm>
#include <filesystem>

#include "runtime/base/text.h"
#include "training/data/class_folders.h"
#include "training/data/plain_text.h"

namespace pare {
namespace {

namespace fs = std::filesystem;

constexpr size_t kNone = std::string::npos;
constexpr size_t kLongestPath = 4096;

// With and without its extension.
void add(std::unordered_map<std::string, size_t>& map, const std::string& name, size_t file) {
  for (const std::string& key : {name, name.substr(0, name.rfind('.'))}) {
    size_t& found = map.try_emplace(key, file).first->second;
    if (found != file) found = FileIndex::kAmbiguous;
  }
}

// The last `count` parts of a path.
std::string last_parts(const std::string& path, size_t count) {
  std::vector<std::string> parts = split(path, '/');
  parts.erase(parts.begin(), parts.end() - static_cast<int>(std::min(count, parts.size())));
  return join(parts, "/");
}

// Folders further up, such as a project's or an account's, say nothing about the images.
constexpr size_t kFoldersAbove = 2;

}  // namespace

FileIndex::FileIndex(const ImagePaths& images) : images_(images) {
  const std::string above = normalized(last_parts(images.folder, kFoldersAbove)) + "/";
  for (size_t file = 0; file < images.files.size(); ++file) {
    exact_[images.files[file]] = file;
    const std::string path = normalized(images.files[file]);
    const std::string in_ascii = with_unknown_letters(above + path);
    const auto add_ends = [&](Map& ends, const std::string& whole) {
      add(ends, whole, file);
      for (size_t at = whole.find('/'); at != kNone; at = whole.find('/', at + 1))
        add(ends, whole.substr(at + 1), file);
    };
    add(paths_, path, file);
    add_ends(ends_, above + path);
    if (in_ascii.find(kUnknownLetter) == kNone) continue;
    add(paths_in_ascii_, with_unknown_letters(path), file);
    add_ends(ends_in_ascii_, in_ascii);
  }
}

std::optional<FileIndex::Match> FileIndex::find(std::string_view name) const {
  if (name.empty() || name.size() > kLongestPath) return std::nullopt;
  // A quote inside a quoted cell is doubled.
  std::string path = replaced(replaced(name, "\"\"", "\""), "\\", "/");
  path = fs::path(path).lexically_normal();
  if (const auto found = exact_.find(path); found != exact_.end()) return Match{found->second};
  if (path.find(kUnknownLetter) != kNone) return find_in(path, paths_in_ascii_, ends_in_ascii_);
  return find_in(path, paths_, ends_);
}

std::optional<FileIndex::Match> FileIndex::find_in(const std::string& name, const Map& paths,
                                                   const Map& ends) const {
  const std::string key = normalized(name);
  if (paths.contains(key)) return Match{paths.at(key)};
  if (ends.contains(key)) return Match{ends.at(key)};
  // What is left of a longer path must still hold the whole path below the folder.
  for (size_t cut = name.find('/'); cut != kNone; cut = name.find('/', cut + 1)) {
    const std::string kept = name.substr(cut + 1);
    const auto found = paths.find(normalized(kept));
    if (found == paths.end()) continue;
    if (lies_elsewhere(name.substr(0, cut))) return std::nullopt;
    const size_t file = exact_.contains(kept) ? exact_.at(kept) : found->second;
    return Match{file, last_parts(name.substr(0, cut), 1) != last_parts(images_.folder, 1)};
  }
  return std::nullopt;
}

bool FileIndex::lies_elsewhere(const std::string& named_folder) const {
  const auto split_of = [](const std::string& folder) {
    std::optional<Split> last;
    for (const std::string& part : split(last_parts(folder, kFoldersAbove), '/')) {
      if (const std::optional<Split> named = split_named(part)) last = named;
    }
    return last;
  };
  const std::optional<Split> ours = split_of(images_.folder);
  const std::optional<Split> theirs = split_of(named_folder);
  if (ours && theirs) return ours != theirs;
  // Whatever it is called, a folder beside ours is not ours.
  fs::path above = images_.folder;
  for (size_t depth = 1; depth <= kFoldersAbove && above.has_parent_path(); ++depth) {
    above = above.parent_path();
    const std::string end = last_parts(named_folder, depth);
    if (split(end, '/').size() < depth || end.starts_with('.') || end.empty()) break;
    std::error_code ignored;
    if (fs::is_directory(above / end, ignored))
      return !fs::equivalent(above / end, images_.folder, ignored);
  }
  return false;
}

}  // namespace pare
