#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace pare {

struct ImagePaths {
  // The absolute path of the folder or zip file.
  std::string folder;
  // Sorted, and relative to the folder.
  std::vector<std::string> files;
};

// Finds the image that a label file means by a name.
class FileIndex {
 public:
  static constexpr size_t kAmbiguous = SIZE_MAX;

  struct Match {
    // A place in `ImagePaths::files`, or kAmbiguous.
    size_t file;
    // Whether the name starts with folders that the image is not in, as on another machine.
    bool is_moved = false;
  };

  explicit FileIndex(const ImagePaths& images);

  // `name` is any end of the image's path, with or without its extension and in any case. A path
  // into another split, such as train/0.png for val/0.png, finds nothing.
  std::optional<Match> find(std::string_view name) const;

 private:
  using Map = std::unordered_map<std::string, size_t>;

  std::optional<Match> find_in(const std::string& name, const Map& paths, const Map& ends) const;
  // Whether a label file that puts the images in this folder is about other images.
  bool lies_elsewhere(const std::string& named_folder) const;

  const ImagePaths& images_;
  Map exact_;
  // By normalized path below the folder, and by every other end of the absolute path.
  Map paths_;
  Map ends_;
  // The same for label files that are not Unicode.
  Map paths_in_ascii_;
  Map ends_in_ascii_;
};

}  // namespace pare
