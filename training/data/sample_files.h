#pragma once

#include <string>
#include <vector>

#include "runtime/base/archive.h"
#include "runtime/base/file.h"
#include "training/data/file_index.h"
#include "training/data/image.h"
#include "training/data/wav.h"

namespace pare {

// Whether it ends as the name of an image or a WAV file does.
bool has_sample_extension(std::string_view name);

// Images or WAV files, in the sorted order of their paths. Hidden files and folders are passed
// over. Where there are both, the images are taken, unless the WAV files are as many and
// `may_be_sound`.
class SampleFiles {
 public:
  // Those in and below a folder. Links are followed. Fails if there are none.
  static SampleFiles in_folder(const std::string& path, bool may_be_sound = false);
  // Those among the members of the zip file at `path`. Fails if there are none.
  static SampleFiles in_zip(const std::string& path, const std::vector<ZipMember>& members,
                            bool may_be_sound = false);
  static SampleFiles of_one(const std::string& path, bool is_sound);

  size_t size() const { return paths_.files.size(); }
  bool are_sounds() const { return are_sounds_; }
  const ImagePaths& paths() const { return paths_; }
  // The path, starting as the user gave it.
  std::string name(size_t index) const;
  // These fail if the file is damaged, or has changed since it was listed.
  Image image(size_t index) const;
  Sound sound(size_t index) const;

 private:
  SampleFiles(std::string folder, std::vector<std::string> files, bool are_sounds);
  void stamp_files();
  template <typename Sample>
  Sample read(size_t index, Sample (*decode)(const Buffer&)) const;

  std::string folder_;
  ImagePaths paths_;
  bool are_sounds_;
  // One of these has an entry for each file.
  std::vector<FileStamp> stamps_;
  std::vector<ZipMember> members_;
};

}  // namespace pare
