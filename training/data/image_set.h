#pragma once

#include <string>
#include <vector>

#include "runtime/base/archive.h"
#include "runtime/base/file.h"
#include "training/data/file_index.h"
#include "training/data/image.h"

namespace pare {

bool has_image_extension(std::string_view name);

// Image files, in the sorted order of their paths. Hidden files and folders are passed over.
class ImageSet {
 public:
  // Those in and below a folder. Links are followed. Fails if there are none.
  static ImageSet in_folder(const std::string& path);
  // Those among the members of the zip file at `path`. Fails if there are none.
  static ImageSet in_zip(const std::string& path, const std::vector<ZipMember>& members);
  static ImageSet of_one(const std::string& path);

  size_t size() const { return paths_.files.size(); }
  const ImagePaths& paths() const { return paths_; }
  // The path, starting as the user gave it.
  std::string name(size_t index) const;
  // Fails if the file is damaged, or has changed since it was listed.
  Image read(size_t index) const;

 private:
  ImageSet(std::string folder, std::vector<std::string> files);
  void stamp_files();

  std::string folder_;
  ImagePaths paths_;
  // One of these has an entry for each file.
  std::vector<FileStamp> stamps_;
  std::vector<ZipMember> members_;
};

}  // namespace pare
